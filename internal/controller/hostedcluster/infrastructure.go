package hostedcluster

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

const (
	// infrastructureTask identifies, provisions and destroys. It is one task, so that those never overlap.
	infrastructureTask = "infrastructure"
	// lastingFailures is how many attempts in a row fail before a cloud's error is taken for more than a hiccup.
	lastingFailures = 4
)

// An infrastructureStep is one piece of work in a cluster's project.
type infrastructureStep struct {
	name   string
	period time.Duration
	run    func(context.Context, platform.Project) (v1beta1.Infrastructure, error)
}

func identifyStep() infrastructureStep {
	return infrastructureStep{
		name: "identify", run: func(_ context.Context, project platform.Project) (v1beta1.Infrastructure, error) {
			return project.Identity(), nil
		},
	}
}

func provisionStep() infrastructureStep {
	return infrastructureStep{
		name:   "provision",
		period: platform.Resync,
		run: func(ctx context.Context, project platform.Project) (v1beta1.Infrastructure, error) {
			return project.Provision(ctx)
		},
	}
}

func destroyStep() infrastructureStep {
	return infrastructureStep{
		name: "destroy", run: func(ctx context.Context, project platform.Project) (v1beta1.Infrastructure, error) {
			return v1beta1.Infrastructure{}, project.Destroy(ctx)
		},
	}
}

func (p *pass) runStep(
	provisioner platform.Provisioner, inputs references.Inputs, step infrastructureStep,
) async.Result[v1beta1.Infrastructure] {
	cluster := platform.ClusterOf(p.hc, inputs)
	// That the outcome is on record is no reason for another round.
	asked := cluster
	asked.Made = v1beta1.Infrastructure{}
	return async.Do(p.tasks, async.Task[v1beta1.Infrastructure]{
		Name:     infrastructureTask,
		Input:    platform.Digest(step.name, asked, p.hc.Generation),
		Timeout:  platform.Resync,
		Period:   step.period,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, _ func(v1beta1.Infrastructure)) (made v1beta1.Infrastructure, err error) {
			err = platform.WhileProgressing(ctx, func() error {
				project, err := provisioner.Open(ctx, cluster)
				if err != nil {
					return err
				}
				made, err = step.run(ctx, project)
				return err
			})
			return made, err
		},
	})
}

func isLasting(result async.Result[v1beta1.Infrastructure]) bool {
	if result.Err == nil {
		return false
	}
	return platform.FaultOf(result.Err).Reason != v1beta1.ReasonCloudError || result.Failures >= lastingFailures
}

// provide has the platform make what the cluster's machines share. The control plane does not wait for that.
func (p *pass) provide(ctx context.Context) error {
	provisioner := p.Platforms.Provisioner(p.hc.Spec.Platform.Type)
	made := &p.hc.Status.Hangar.Infrastructure
	if provisioner == nil {
		return nil
	}
	// The project is on record before anything is made. So a cluster whose credentials never worked can be deleted.
	identified := made.ProjectID != ""
	step := provisionStep()
	if !identified {
		step = identifyStep()
	}
	result := p.runStep(provisioner, p.inputs, step)
	if result.Done && !equality.Semantic.DeepEqual(*made, result.Value) {
		*made = *result.Value.DeepCopy()
		p.due(time.Millisecond) // the control plane's spec follows from it
	}
	if result.Done && !identified {
		log.FromContext(ctx).Info("Provisioning the machines' network", "project", made.ProjectID, "tag", made.Tag)
	}

	fault := platform.FaultOf(result.Err)
	last := meta.FindStatusCondition(p.hc.Status.Conditions, v1beta1.PlatformReady)
	switch {
	case result.Done && identified:
		p.conditions.MarkTrue(v1beta1.PlatformReady, provisioner.Describe(*made))
	case isLasting(result):
		p.conditions.Set(v1beta1.PlatformReady, false, fault.Reason, fault.Message)
	case last != nil && last.ObservedGeneration == p.hc.Generation && last.Reason != v1beta1.ReasonProvisioning:
		// It stands through a restart of the operator, and through a failure that may pass.
	case result.Err != nil:
		p.conditions.Set(v1beta1.PlatformReady, false, v1beta1.ReasonProvisioning, "trying again after: "+fault.Message)
	default:
		p.conditions.Set(v1beta1.PlatformReady, false, v1beta1.ReasonProvisioning, "making the machines' network")
	}
	return nil
}

// platformVerdicts repeats PlatformReady, if that is about the present spec.
func (p *pass) platformVerdicts() (broken, underway report.Verdict) {
	c := meta.FindStatusCondition(p.hc.Status.Conditions, v1beta1.PlatformReady)
	if c == nil || c.Status == metav1.ConditionTrue || c.ObservedGeneration != p.hc.Generation ||
		p.hc.DeletionTimestamp != nil {
		return report.Verdict{}, report.Verdict{}
	}
	verdict := report.Verdict{Reason: c.Reason, Message: c.Message}
	if c.Reason == v1beta1.ReasonProvisioning {
		return report.Verdict{}, verdict
	}
	return verdict, report.Verdict{}
}

// deleteInfrastructure comes before the control plane goes, which has the last copy of the credentials.
func (p *pass) deleteInfrastructure(ctx context.Context) error {
	provisioner := p.Platforms.Provisioner(p.hc.Spec.Platform.Type)
	made := &p.hc.Status.Hangar.Infrastructure
	if provisioner == nil || made.ProjectID == "" || p.hc.Annotations[v1beta1.KeepInfrastructureAnnotation] == "true" {
		p.tasks.Cancel(infrastructureTask)
		return nil
	}
	inputs, err := owned.CloudInputs(ctx, p.client, p.Live, p.hc)
	if err != nil {
		return err
	}
	result := p.runStep(provisioner, inputs, destroyStep())
	if isLasting(result) {
		fault := platform.FaultOf(result.Err)
		return &report.Stalled{
			Condition: v1beta1.PlatformReady,
			Reason:    fault.Reason,
			Err: fmt.Errorf("%s\nHangar keeps trying\n  to leave all with the tag %s in the cloud, "+
				"run `hangar destroy cluster --keep-infrastructure`", problem.Unfold(fault.Message), made.Tag),
		}
	}
	if result.Done {
		log.FromContext(ctx).Info("Destroyed the cluster's servers and networks", "tag", made.Tag)
		*made = v1beta1.Infrastructure{}
		p.due(time.Millisecond)
	}
	return waitingFor("the cluster's servers and networks to go")
}

// deletePortableServers removes what pools of another platform than the cluster's have left.
func (p *pass) deletePortableServers(context.Context) error {
	cluster := platform.ClusterOf(p.hc, references.Inputs{})
	for _, kind := range p.Platforms.Types() {
		provisioner, portable := p.Platforms.Provisioner(kind).(platform.Portable)
		if !portable || !provisioner.Serves(cluster) {
			continue
		}
		result := async.Do(p.tasks, async.Task[struct{}]{
			Name:  "destroy " + string(kind),
			Input: cluster.ID,
			// Work of a pool that has just gone may still have written something.
			Period:  time.Second,
			Timeout: platform.Resync,
			Run: async.Action(func(ctx context.Context) error {
				project, err := provisioner.Open(ctx, cluster)
				if err != nil {
					return err
				}
				return project.Destroy(ctx)
			}),
		})
		if result.Err != nil {
			return waitingFor("the cluster's nodes to go: " + problem.OneLine(result.Err))
		}
		return waitingFor("the cluster's nodes to go")
	}
	return nil
}
