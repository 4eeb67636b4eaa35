package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
)

// A target is the flags that say which management side, and which cluster on it, a command is about.
type target struct {
	kubeconfig, context string
	namespace, name     string
	// labels, if not nil, limits a list.
	labels labels.Selector
	// noun is what the name is of, if not a cluster.
	noun string
	// stderr, if not nil, is where the management side is named before it is changed.
	stderr func() io.Writer
}

func (t *target) addSideFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	t.namespace, t.stderr = defaultNamespace, cmd.ErrOrStderr
	flags.Var((*nonEmpty)(&t.kubeconfig), "kubeconfig",
		"the management side's kubeconfig (default: the embedded side if this home was ever up, else kubectl's)")
	flags.Var((*nonEmpty)(&t.context), "context", "the context in that kubeconfig")
}

func (t *target) addFlags(cmd *cobra.Command) {
	t.addSideFlags(cmd)
	flags := cmd.PersistentFlags()
	flags.VarP((*nonEmpty)(&t.namespace), "namespace", "n", "the cluster's namespace")
	flags.StringVar(&t.name, "name", "", "the cluster's name, in place of the argument")
}

// takeName takes the cluster's name from the first argument, unless --name gave it.
func (t *target) takeName(args []string, required bool) error {
	switch {
	case len(args) > 0 && t.name != "" && t.name != args[0]:
		return misuse("the %s is named twice, as %q and as --name %q", cmp.Or(t.noun, "cluster"), args[0], t.name)
	case len(args) > 0:
		t.name = args[0]
	}
	if t.name == "" && required {
		return misuse("name a %s, as the first argument or with --name", cmp.Or(t.noun, "cluster"))
	}
	return nil
}

func (t *target) key() client.ObjectKey {
	return client.ObjectKey{Namespace: t.namespace, Name: t.name}
}

// nameArgs names a cluster or a pool as a later command has to.
func nameArgs(object client.Object) string {
	if object.GetNamespace() == defaultNamespace {
		return object.GetName()
	}
	return object.GetName() + " -n " + object.GetNamespace()
}

// shortFormOf returns the name of the OpenShiftCluster that owns a cluster or a pool, or "".
func shortFormOf(object client.Object) string {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == "OpenShiftCluster" {
		return owner.Name
	}
	return ""
}

// completeNames offers the clusters' names for the first argument.
func (t *target) completeNames(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return t.complete(cmd, args, &v1beta1.HostedClusterList{})
}

func (t *target) complete(
	cmd *cobra.Command, args []string, list client.ObjectList,
) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	if m, err := t.connect(ctx); len(args) == 0 && err == nil {
		for _, found := range owned.Requests(ctx, m, list, client.InNamespace(t.namespace)) {
			names = append(names, found.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

var errNoCluster = errors.New("there is no cluster")

// cluster connects and fetches the cluster that the arguments name.
func (t *target) cluster(ctx context.Context, args []string) (*management, *v1beta1.HostedCluster, error) {
	if err := t.takeName(args, true); err != nil {
		return nil, nil, err
	}
	m, err := t.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	hc := &v1beta1.HostedCluster{}
	if err = m.Get(ctx, t.key(), hc); isAbsent(err) {
		return nil, nil, fmt.Errorf("%w %s in the namespace %s\n  `hangar get clusters -A` lists them all",
			errNoCluster, t.name, t.namespace)
	}
	return m, hc, m.explain(err)
}
