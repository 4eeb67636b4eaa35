package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
)

func cloneCommand() *cobra.Command {
	o := &createClusterOptions{clusterFlags: newClusterFlags()}
	cmd := &cobra.Command{
		Use:   "clone SOURCE NAME",
		Short: "Create a cluster with a copy of another's objects",
		Long: `Create a cluster in the namespace of a running or sleeping one, with its settings and a copy of its objects, and
wait until that is usable. The clone has its own address, keys and clusterID. It has none of the source's labels,
Nodes, pools, backup schedule or ttl.`,
		Example:           "  hangar clone golden pr-1234 --ttl 2h",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: o.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			if err := o.takeName(args[1:], true); err != nil {
				return err
			}
			m, objects, err := o.cloneOf(ctx, args[0], p)
			if err != nil {
				return err
			}
			if o.render {
				if err := prepareForOutput(objects.all()...); err != nil {
					return err
				}
				return o.renderObjects(cmd, objects, p)
			}
			if err := m.create(ctx, objects); err != nil {
				return m.explain(err)
			}
			return o.await(ctx, m, objects, p)
		},
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	o.addPublishingFlags(flags)
	addNoContextFlag(flags, &o.noContext)
	flags.DurationVar(&o.ttl, "ttl", 0, "delete the clone this long after its creation")
	flags.StringArrayVar(&o.labels, "labels", nil, "a label of the HostedCluster, as `key=value`; repeatable")
	flags.BoolVar(&o.render, "render", false, "print the objects, and create nothing")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	return cmd
}

// cloneOf declares the cluster that the flags name as a clone of another.
func (f *clusterFlags) cloneOf(ctx context.Context, source string, p *progress) (*management, *clusterObjects, error) {
	if err := f.checkNames(); err != nil {
		return nil, nil, err
	}
	own, err := labels.ConvertSelectorToLabelsMap(strings.Join(f.labels, ","))
	if err != nil {
		return nil, nil, misuse("--labels: %w", err)
	}
	from := f.target
	from.name = source
	m, original, err := from.cluster(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	if original.Status.Hangar.Running == nil || original.Status.Hangar.FirstAvailable.IsZero() {
		return nil, nil, fmt.Errorf("cluster %s has never been available\n  `hangar status %s` says why", source, nameArgs(original))
	}
	hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.name, Labels: own}}
	hc.Spec = resolve.Clone(original)
	for key, value := range original.Annotations {
		// These are settings. Others may tell a GitOps tool that the object is its own.
		if strings.Contains(key, v1beta1.GroupVersion.Group+"/") {
			metav1.SetMetaDataAnnotation(&hc.ObjectMeta, key, value)
		}
	}
	if f.ttl != 0 {
		hc.Spec.Hangar.TTL = &metav1.Duration{Duration: f.ttl}
	}
	warnOfNewKeys(&original.Spec, p)
	if err := f.setServices(hc); err != nil {
		return nil, nil, usageError{err}
	}
	return m, &clusterObjects{cluster: hc}, nil
}
