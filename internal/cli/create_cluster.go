package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation/preflight"
)

type createClusterOptions struct {
	*clusterFlags
	render, renderSensitive, wait, offline, noContext bool
	generateName, renderInto                          string
	timeout                                           time.Duration
}

func createClusterCommand() *cobra.Command {
	o := &createClusterOptions{clusterFlags: newClusterFlags()}
	cmd := &cobra.Command{
		Use:   "cluster [none|local|openstack] NAME",
		Short: "Create a cluster",
		Long: `Create a HostedCluster, its first NodePool, and the Secrets for any files given. It first runs
the checks of "hangar check", and makes nothing if one fails.
The flags are those of HyperShift's hcp. The platform "none" is the default: you bring the machines.
On "openstack" Hangar makes them, with their network. With --nodes it runs them on this machine.
On the embedded side, --wait also adds a context to your kubeconfig and switches to it.`,
		Example: "  hangar create cluster demo --nodes 2 --wait\n  hangar create cluster none --name demo --render > demo.yaml\n" +
			"  hangar create cluster openstack demo --node-pool-replicas 3 --openstack-node-flavor m1.large " +
			"--openstack-node-image-name flatcar",
		Args: cobra.MaximumNArgs(2),
		RunE: o.run,
	}
	cmd.SetFlagErrorFunc(blamePlatform)
	o.addFlags(cmd)
	o.addClusterFlags(cmd.Flags())
	flags := cmd.Flags()
	o.addNodesFlag(flags)
	addNoContextFlag(flags, &o.noContext)
	printFlagsInGroups(cmd, clusterFlagHeadings()...)
	flags.StringVar(&o.generateName, "generate-name", "",
		"in place of a name: add five random characters to this `prefix`, and print the result")
	flags.BoolVar(&o.render, "render", false, "print the objects, without Secrets, and create nothing")
	flags.BoolVar(&o.renderSensitive, "render-sensitive", false, "render the Secrets too")
	flags.StringVar(&o.renderInto, "render-into", "", "render into this `file`")
	flags.BoolVar(&o.offline, "offline", false, "skip the checks that need a registry or a cloud; the operator still runs them")
	flags.BoolVar(&o.wait, "wait", false, "wait until the cluster is available, and fail as soon as it is blocked")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	return cmd
}

func (o *createClusterOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.takeNodes(cmd.Flags()); err != nil {
		return err
	}
	args, err := o.platform.take(cmd.Flags(), args)
	if err != nil {
		return err
	}
	if err := o.takeName(args, o.generateName == ""); err != nil {
		return err
	}
	if o.generateName != "" && o.name != "" {
		return misuse("give a name or --generate-name, not both")
	}
	if o.generateName != "" {
		o.name = o.generateName + utilrand.String(5)
	}
	objects, err := o.objects()
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	for _, ignored := range o.platform.warnings {
		p.warn("%s", ignored)
	}
	if o.render || o.renderSensitive || o.renderInto != "" {
		o.offline = true
		if err := o.preflight(ctx, nil, objects, p); err != nil {
			return err
		}
		return o.renderObjects(cmd, objects, p)
	}
	// Invalid objects are reported even if there is no management side.
	m, connectErr := o.connect(ctx)
	if err := o.preflight(ctx, m, objects, p); err != nil {
		return err
	}
	if connectErr != nil {
		return connectErr
	}
	if pool := objects.localPool(); pool != nil {
		if err := m.checkPoolMachines(ctx, objects.cluster, pool, p); err != nil {
			return err
		}
	}
	if err := m.create(ctx, objects); err != nil {
		return m.explain(err)
	}
	if o.generateName != "" {
		p.stop()
		fmt.Fprintln(cmd.OutOrStdout(), o.name)
	}
	if !o.wait {
		p.done("created cluster %s; follow it with `hangar status %s`", o.name, nameArgs(objects.cluster))
		return nil
	}
	return o.await(ctx, m, objects, p)
}

func (o *createClusterOptions) await(ctx context.Context, m *management, objects *clusterObjects, p *progress) error {
	hc, err := m.awaitUsable(ctx, objects.cluster, o.timeout, p)
	if err != nil {
		return err
	}
	state := "ready"
	asleep := hc.Status.Hangar.Power.State == v1beta1.PowerAsleep
	if asleep {
		state = "asleep"
	}
	p.done("cluster %s is %s at %s; connect with `hangar create kubeconfig %s`", hc.Name, state, endpoint(hc), nameArgs(hc))
	warnOfPayload(hc, p)
	if !o.noContext {
		m.switchContext(ctx, hc, p)
	}
	if pool := objects.localPool(); pool != nil && !asleep {
		return m.awaitNodes(ctx, pool, o.timeout, p)
	}
	return nil
}

// preflight runs `hangar check` on the objects, with the management side's mirrors. With no
// management side it stays offline.
func (o *createClusterOptions) preflight(ctx context.Context, m *management, objects *clusterObjects, p *progress) error {
	resolver := &pin.Resolver{Runtime: m.capabilities()}
	offline := o.offline || m == nil || !m.canCheck(ctx)
	if !offline {
		var err error
		if resolver, err = m.resolver(ctx); err != nil {
			return err
		}
	}
	options := preflight.Options{Resolver: resolver, Offline: offline, KnowsEgress: !offline, Progress: p.step}
	if !o.offline {
		options.AskCloud = true
	}
	return check(ctx, objects.all(), options, p)
}

// check runs `hangar check` on objects that a command is about to make.
func check(ctx context.Context, objects []client.Object, options preflight.Options, p *progress) error {
	var documents []userfile.Document
	for _, object := range objects {
		if err := prepareForOutput(object); err != nil {
			return err
		}
		data, err := json.Marshal(object)
		if err != nil {
			return err
		}
		kind := object.GetObjectKind().GroupVersionKind()
		documents = append(documents, userfile.Document{
			JSON:       data,
			APIVersion: kind.GroupVersion().String(),
			Kind:       kind.Kind,
			Namespace:  object.GetNamespace(),
			Name:       object.GetName(),
		})
	}
	report, err := preflight.Check(ctx, documents, options)
	for _, ignored := range report.Ignored {
		p.warn("%v", ignored)
	}
	if err != nil {
		return err
	}
	return report.Problems.Err()
}

func (o *createClusterOptions) renderObjects(cmd *cobra.Command, objects *clusterObjects, p *progress) error {
	var documents [][]byte
	for _, object := range objects.all() {
		if _, secret := object.(*corev1.Secret); secret && !o.renderSensitive {
			p.warn("the Secret %s is left out; --render-sensitive includes it", object.GetName())
			continue
		}
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	text := bytes.Join(documents, []byte("---\n"))
	if o.renderInto != "" {
		return os.WriteFile(o.renderInto, text, 0o600)
	}
	_, err := cmd.OutOrStdout().Write(text)
	return err
}

var errClusterExists = errors.New("exists already")

// create creates all of a cluster's objects. If one fails, it tries to delete the others.
func (m *management) create(ctx context.Context, objects *clusterObjects) (err error) {
	hc := objects.cluster
	exists := fmt.Errorf("cluster %s %w in the namespace %s\n  choose another name, or destroy that cluster first",
		hc.Name, errClusterExists, hc.Namespace)
	if err := m.Get(ctx, client.ObjectKeyFromObject(hc), hc.DeepCopy()); err == nil {
		return exists
	} else if !isAbsent(err) {
		return err
	}
	var made []client.Object
	defer func() {
		if err != nil {
			m.deleteCreated(ctx, made)
		}
	}()
	for _, object := range objects.all() {
		_, isNamespace := object.(*corev1.Namespace)
		switch err := m.Create(ctx, object); {
		case isNamespace && (err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err)):
		case err == nil:
			made = append(made, object)
		case apierrors.IsAlreadyExists(err) && object == client.Object(hc):
			return exists
		case apierrors.IsAlreadyExists(err):
			return fmt.Errorf("%w in the namespace %s\n  delete it, or choose another name for the cluster", err, hc.Namespace)
		default:
			return err
		}
	}
	return nil
}

// deleteCreated deletes objects that this command has just made, and that hold nothing to protect.
func (m *management) deleteCreated(ctx context.Context, made []client.Object) {
	ctx = context.WithoutCancel(ctx)
	for _, object := range slices.Backward(made) {
		if hc, ok := object.(*v1beta1.HostedCluster); ok {
			_, _ = m.change(ctx, hc, func(spec *v1beta1.HangarSpec) { spec.DeletionPolicy = v1beta1.DeletionDelete })
		}
		_ = m.Delete(ctx, object)
	}
}
