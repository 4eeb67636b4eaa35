package hostedcluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release/pin"
)

const (
	autoscalerTask      = "pin the autoscaler"
	cloudControllerTask = "pin the cloud controller"
	kmsPluginTask       = "pin the KMS plugin"
)

// planeSpec is the control plane's as it stands, or an empty one.
func (p *pass) planeSpec() v1beta1.ControlPlaneHangarSpec {
	if p.hcp == nil {
		return v1beta1.ControlPlaneHangarSpec{}
	}
	return p.hcp.Spec.Hangar
}

func (p *pass) minor() string {
	return fmt.Sprint("1.", kubeversion.Minor(p.release.KubernetesVersion))
}

// pinController holds nothing up. Until it has the release's controller it returns the one from before, or nil.
func (p *pass) pinController(task string, have *v1beta1.PinnedController, want pin.Controller) (*v1beta1.PinnedController, error) {
	if !p.Resolver.HasController(have) {
		have = nil
	}
	if have != nil && have.Release == p.release.Image {
		p.tasks.Cancel(task)
		return have, nil
	}
	request := resolve.NewRequest(p.hc, p.inputs)
	request.Image = p.release.Image
	result := async.Do(p.tasks, async.Task[*v1beta1.PinnedController]{
		Name:     task,
		Input:    platform.Digest(request, want),
		Timeout:  30 * time.Minute,
		MaxRetry: 5 * time.Minute,
		Run: func(ctx context.Context, _ func(*v1beta1.PinnedController)) (*v1beta1.PinnedController, error) {
			return p.Resolver.Controller(ctx, request, want)
		},
	})
	switch {
	case result.Done && p.Resolver.HasController(result.Value):
		return result.Value.DeepCopy(), nil
	case result.Done:
		p.tasks.Cancel(task) // it has been pruned since
		p.due(time.Millisecond)
	case result.Err != nil && have == nil:
		fix := "add it to the release"
		if want.Image != "" {
			fix = "mirror its image, or " + fix
		}
		return nil, fmt.Errorf("%s cannot be had: %w\n  %s", want.Binary, result.Err, fix)
	}
	return have, nil
}

// pinKMSPlugin holds the cluster up until it has one. It stays pinned afterwards, for the Secrets and backups that need it.
func (p *pass) pinKMSPlugin(context.Context) error {
	p.kmsPlugin = p.planeSpec().KMSPlugin
	if clusterspec.KMSKey(&p.hc.Spec.ClusterSettings).ARN == "" {
		p.tasks.Cancel(kmsPluginTask)
		return nil
	}
	var err error
	p.kmsPlugin, err = p.pinController(kmsPluginTask, p.kmsPlugin, pin.Controller{Binary: v1beta1.KMSPlugin})
	if err != nil {
		return &report.Stalled{
			Condition: v1beta1.ValidConfiguration,
			Reason:    v1beta1.ReasonInvalidImage,
			Err:       fmt.Errorf("spec.secretEncryption.kms: %w", err),
		}
	}
	if p.kmsPlugin == nil {
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for " + v1beta1.KMSPlugin}
	}
	return nil
}

// pinAutoscaler has that run while a pool needs it. It would not start before a pool has defined its kinds.
func (p *pass) pinAutoscaler(ctx context.Context) error {
	pools, err := p.pools(ctx)
	if err != nil {
		return err
	}
	pools = slices.DeleteFunc(pools, func(pool v1beta1.NodePool) bool {
		return pool.Spec.AutoScaling == nil || p.Platforms.Provisioner(pool.Spec.Platform.Type) == nil
	})
	if len(pools) == 0 {
		p.tasks.Cancel(autoscalerTask)
		meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.AutoscalerProvided)
		return nil
	}
	have := p.planeSpec().Autoscaler
	pinned, err := p.pinController(autoscalerTask, have, pin.Autoscaler(p.minor()))
	defined := have != nil || slices.ContainsFunc(pools, func(pool v1beta1.NodePool) bool { return pool.Status.Hangar.NodeGroup })
	switch {
	case err != nil:
		p.conditions.Set(v1beta1.AutoscalerProvided, false, v1beta1.ReasonInvalidImage, problem.OneLine(err))
	case pinned == nil || !defined:
		p.conditions.Unknown(v1beta1.AutoscalerProvided, "waiting for the autoscaler")
	default:
		p.autoscaler = pinned
		p.conditions.MarkTrue(v1beta1.AutoscalerProvided, "the autoscaler is from "+pinned.Program.Source)
	}
	return nil
}

// pinCloudController has the platform's run, once the infrastructure is there. No machine is made while that is unknown,
// since only a node that joins afterwards is left to it.
func (p *pass) pinCloudController(context.Context) error {
	const kind = v1beta1.CloudControllersProvided
	provisioner := p.Platforms.Provisioner(p.hc.Spec.Platform.Type)
	if provisioner == nil {
		return nil
	}
	cluster := platform.ClusterOf(p.hc, p.inputs)
	provider, has := provisioner.(platform.CloudProvider)
	var want pin.Controller
	if has && p.hc.Spec.Hangar.CloudController != v1beta1.CloudControllerDisabled {
		want.Binary, want.Image = provider.CloudControllerImage(cluster, p.minor())
	}
	if want.Binary == "" {
		p.tasks.Cancel(cloudControllerTask)
		p.conditions.Set(kind, false, v1beta1.ReasonNotProvided, provisioner.Limitations(false))
		return nil
	}
	pinned, err := p.pinController(cloudControllerTask, p.planeSpec().CloudControllerManager, want)
	if pinned != nil && provisioner.Describe(cluster.Made) != "" {
		if p.inputs.CloudProvider, err = provider.CloudConfig(cluster); err == nil {
			p.cloudController = pinned
			p.conditions.MarkTrue(kind, want.Binary+" runs in the control plane; "+provisioner.Limitations(true))
			return nil
		}
	}
	if err != nil {
		p.conditions.Set(kind, false, v1beta1.ReasonNotProvided, provisioner.Limitations(false)+": "+problem.OneLine(err))
	} else if !meta.IsStatusConditionFalse(p.hc.Status.Conditions, kind) {
		p.conditions.Unknown(kind, "waiting for "+want.Binary)
	}
	return nil
}
