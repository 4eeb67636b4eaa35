package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/cli/dump"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
)

func dumpClusterCommand() *cobra.Command {
	var t target
	var dir string
	var tail int
	cmd := &cobra.Command{
		Use:   "cluster NAME",
		Short: "Collect a cluster's objects, events and logs into one archive, with no secret in it",
		Long: `Write one .tar.gz with a cluster's status, objects, events and logs, and print its path. It holds no Secret's
data and no audit log, and passwords, keys and tokens are blanked wherever they occur. A sleeping cluster stays asleep.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: t.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			m, hc, err := t.cluster(ctx, args)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("%s-dump-%s", hc.Name, time.Now().UTC().Format(backup.TimeLayout))
			var packed bytes.Buffer
			d := dumper{Archive: dump.New(&packed, name), m: m, hc: hc, tail: tail}
			p.step("collecting")
			if err := d.collect(ctx); err != nil {
				return err
			}
			missing, err := d.Close()
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			path := filepath.Join(dir, name+".tar.gz")
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			if err := statefile.Stream(path, &packed, statefile.Durable); err != nil {
				return err
			}
			p.done("dumped cluster %s", hc.Name)
			if missing > 0 {
				p.warn("%d of the parts could not be had; missing.txt in the archive says why", missing)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			return err
		},
	}
	t.addFlags(cmd)
	cmd.Flags().StringVar(&dir, "artifact-dir", ".", "the `directory` to write the archive to")
	cmd.Flags().IntVar(&tail, "tail", 5000, "the number of recent lines to take from each log (a negative number means all)")
	return cmd
}

type dumper struct {
	*dump.Archive
	m    *management
	hc   *v1beta1.HostedCluster
	tail int
}

func (d dumper) collect(ctx context.Context) error {
	config := rest.CopyConfig(d.m.config)
	config.Timeout = requestTimeout
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, ref := range references.Of(&d.hc.Spec) {
		if ref.Kind == references.Secret {
			data, _ := references.LookupIn(d.m, d.hc.Namespace)(ctx, ref.Kind, ref.Name)
			for _, value := range data {
				d.Redact(value)
			}
		}
	}
	d.Add("status.txt", func(w io.Writer) error {
		printStatus(w, d.hc)
		return nil
	})
	d.AddObjects("hostedcluster.yaml", func() (apiruntime.Object, error) {
		hc := d.hc.DeepCopy()
		return hc, prepareForOutput(hc)
	})
	d.addOwn(ctx, api)
	if d.hc.Status.Hangar.Namespace != "" {
		d.addControlPlane(ctx, api)
		d.addGuest(ctx)
	}
	return nil
}

// addList adds those objects of a kind that belong, which with no such test are all.
func (d dumper) addList(
	ctx context.Context, dir string, from dynamic.Interface, resource schema.GroupVersionResource, namespace string,
	belongs func(unstructured.Unstructured) bool,
) {
	d.AddObjects(path.Join(dir, resource.Resource+".yaml"), func() (apiruntime.Object, error) {
		list, err := from.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			return &unstructured.UnstructuredList{}, nil // the kind is not served
		}
		if err == nil && belongs != nil {
			list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return !belongs(item) })
		}
		return list, err
	})
}

func core(resource string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(resource)
}

// addOwn adds what lies beside the cluster and is about it.
func (d dumper) addOwn(ctx context.Context, api dynamic.Interface) {
	names := []string{d.hc.Name}
	resources := []schema.GroupVersionResource{
		v1beta1.GroupVersion.WithResource("nodepools"),
		hangarv1.GroupVersion.WithResource("machines"),
		hangarv1.GroupVersion.WithResource("backups"),
	}
	for _, resource := range resources {
		d.addList(ctx, "", api, resource, d.hc.Namespace, func(item unstructured.Unstructured) bool {
			cluster, _, _ := unstructured.NestedString(item.Object, "spec", "clusterName")
			if cluster == d.hc.Name {
				names = append(names, item.GetName())
			}
			return cluster == d.hc.Name
		})
	}
	d.addList(ctx, "", api, core("events"), d.hc.Namespace, func(item unstructured.Unstructured) bool {
		about, _, _ := unstructured.NestedString(item.Object, "involvedObject", "name")
		return slices.Contains(names, about)
	})
}

func (d dumper) addControlPlane(ctx context.Context, api dynamic.Interface) {
	resources := []schema.GroupVersionResource{v1beta1.GroupVersion.WithResource("hostedcontrolplanes")}
	if d.m.capabilities().Images {
		resources = append(resources, core("events"), core("pods"), core("services"), core("persistentvolumeclaims"),
			appsv1.SchemeGroupVersion.WithResource("deployments"), appsv1.SchemeGroupVersion.WithResource("statefulsets"))
	}
	for _, resource := range resources {
		d.addList(ctx, "control-plane", api, resource, d.hc.Status.Hangar.Namespace, nil)
	}
	names := clusterLogs()
	for _, c := range d.hc.Status.Hangar.Components {
		if slices.Contains(optionalLogs(), c.Name) {
			names = append(names, c.Name)
		} else if c.Name == v1beta1.OLM {
			names = append(names, plan.OLMProcesses()...)
		}
	}
	for _, name := range names {
		if name != plan.AuditLog && (name != v1beta1.Etcd || d.hc.Spec.Etcd.Unmanaged == nil) {
			d.Add("logs/"+name+".log", func(w io.Writer) error {
				return d.m.printLog(ctx, d.hc, logOf(name, runtime.LogOptions{Tail: d.tail}), w)
			})
		}
	}
	// The operator's lines about other clusters are not this one's to hand on.
	d.Add("logs/operator.log", func(w io.Writer) error {
		var all strings.Builder
		err := d.m.printOperatorLog(ctx, d.tail, &all)
		for line := range strings.Lines(all.String()) {
			if fields := strings.Fields(line); slices.Contains(fields, "name="+d.hc.Name) &&
				(slices.Contains(fields, "namespace="+d.hc.Namespace) ||
					slices.Contains(fields, "namespace="+d.hc.Status.Hangar.Namespace)) {
				_, _ = io.WriteString(w, line)
			}
		}
		return err
	})
}

// addGuest takes nothing that the cluster's users may have put a secret into, as they do with pods.
func (d dumper) addGuest(ctx context.Context) {
	if !meta.IsStatusConditionTrue(d.hc.Status.Conditions, v1beta1.KubeAPIServerAvailable) ||
		d.hc.Status.Hangar.Power.State != v1beta1.PowerAwake {
		return
	}
	var api dynamic.Interface
	config, err := d.m.guestConfig(ctx, d.hc)
	if err == nil {
		config.Timeout = 10 * time.Second
		api, err = dynamic.NewForConfig(config)
	}
	if err != nil {
		d.Add("guest", func(io.Writer) error { return err })
		return
	}
	for _, resource := range []schema.GroupVersionResource{
		core("nodes"), core("events"), {Group: "config.openshift.io", Version: "v1", Resource: "clusterversions"},
	} {
		d.addList(ctx, "guest", api, resource, "", nil)
	}
}
