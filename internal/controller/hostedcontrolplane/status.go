package hostedcontrolplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// findings are what the parts of a status have to say to its summary.
type findings struct {
	broken report.Verdict
	// unready are what keeps the cluster from serving, and short those that serve with too few pods or old ones.
	unready, short []string
	// auxiliary says what ails a component that the cluster serves without. It holds up no operation.
	auxiliary report.Verdict
	// delay is the first known reason for either.
	delay string
}

func (f *findings) breaks(reason, message string) {
	f.broken = cmp.Or(f.broken, report.Verdict{Reason: reason, Message: message})
}

// deriveStatus describes what runs, whatever became of the reconcile. It returns the error to act on.
func (p *pass) deriveStatus(ctx context.Context, err error) error {
	status := &p.hcp.Status
	status.ObservedGeneration = p.hcp.Generation
	status.Hangar.ID, status.Hangar.Namespace = p.plane().ID, p.hcp.Namespace
	state, observeErr := p.Runtime.Observe(ctx, p.plane())
	if observeErr != nil {
		for _, kind := range []string{v1beta1.Available, v1beta1.KubeAPIServerAvailable} {
			p.conditions.Unknown(kind, problem.OneLine(observeErr))
		}
		err = cmp.Or[error](err, &report.Waiting{Reason: v1beta1.ReasonStatusUnknown, Message: problem.OneLine(observeErr)})
		p.due(recheck)
		p.conditions.Conclude(err, report.Verdict{}, report.Verdict{})
		return err
	}
	status.Hangar.Components = state.Workloads

	var f findings
	if state.DiskFull != nil {
		f.breaks(v1beta1.ReasonDiskFull, problem.OneLine(state.DiskFull))
		p.due(recheck)
	}
	if report.ConditionOf(err) != v1beta1.InfrastructureReady {
		p.judgeEndpoints(state.Endpoints, &f)
	}
	if p.resting() {
		p.judgeResting()
	} else {
		p.judgeOwnEtcd(&f)
		p.judgeComponents(&f)
		p.judgeAggregation(&f)
		p.judgeGuest(&f)
		p.judgeWorkers()
	}
	p.judgeStore(&f)
	status.Ready = len(f.unready) == 0
	status.Plan.Rolling = status.Plan.Rolling && len(f.unready)+len(f.short) > 0

	var restoring, rotating, applying report.Verdict
	if p.applied {
		p.reportRestore(&f)
		p.advanceUpgrade(&f)
		p.syncPayload(ctx)
		applying = cmp.Or(p.payloadUnderway(), p.kubeadminUnderway())
		// The keys move on last: the status tells of the stage that was applied.
		var restoreErr, rotateErr error
		rotating, rotateErr = p.advanceRotation(&f)
		restoring, restoreErr = p.advanceRestore(state, &f)
		err = cmp.Or(err, rotateErr, restoreErr)
		if err == nil {
			err = p.storeKeys(ctx)
		}
	}
	upgrading, switching := p.judgeUpgrade(&f), p.judgePower(state)
	underway := p.judgeAvailable(err, restoring, &f)
	p.conditions.Conclude(err, cmp.Or(f.broken, f.auxiliary), cmp.Or(restoring, rotating, upgrading, switching, underway, applying))
	return err
}

// judgeAvailable returns what the cluster waits for. One that sleeps is available, since a client would be served.
func (p *pass) judgeAvailable(err error, restoring report.Verdict, f *findings) (underway report.Verdict) {
	status := &p.hcp.Status
	if !status.Ready {
		underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for " + strings.Join(f.unready, ", ") + f.delay}
	} else if len(f.short) > 0 {
		underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for all pods of " + strings.Join(f.short, ", ") + f.delay}
	}
	switch {
	case restoring.Reason != "":
		p.conditions.Set(v1beta1.Available, false, restoring.Reason, restoring.Message)
	case p.answersOnDemand(f):
		p.conditions.Set(v1beta1.Available, true, string(status.Hangar.Power.State), "the control plane starts when a client connects")
	case status.Ready && !p.resting():
		p.conditions.Fine(v1beta1.Available, "the control plane is available")
	default:
		message := cmp.Or(f.broken.Message, underway.Message)
		if stalled, ok := errors.AsType[*report.Stalled](err); ok {
			message = problem.OneLine(stalled)
		}
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonComponentsNotAvailable, message)
	}
	return underway
}

func (p *pass) judgeEndpoints(endpoints []runtime.Endpoint, f *findings) {
	serving := len(endpoints) > 0
	message := "the API server is published at " + workload.Address(p.hcp.Status.ControlPlaneEndpoint).URL()
	for _, e := range endpoints {
		if e.Problem != "" {
			message = problem.OneLine(errors.New(e.Problem))
			p.conditions.Set(v1beta1.InfrastructureReady, false, v1beta1.ReasonEndpointUnavailable, message)
			f.breaks(v1beta1.ReasonEndpointUnavailable, message)
			f.unready = append(f.unready, "its address")
			return
		}
		if serving = serving && e.Serving; e.Note != "" && e.PortID == plan.APIPort() {
			message += "; " + e.Note
		}
	}
	if serving {
		p.conditions.Fine(v1beta1.InfrastructureReady, message)
		return
	}
	p.conditions.Set(v1beta1.InfrastructureReady, false, v1beta1.ReasonWaitingForAvailable, "waiting for the API server to be published")
	f.unready = append(f.unready, "its address")
}

func (p *pass) component(name string) v1beta1.ComponentStatus {
	for _, c := range p.hcp.Status.Hangar.Components {
		if c.Name == name {
			return c
		}
	}
	return v1beta1.ComponentStatus{Name: name, State: v1beta1.ComponentWaiting}
}

func (p *pass) judgeComponents(f *findings) {
	if len(p.hcp.Status.Hangar.Components) == 0 {
		f.unready = append(f.unready, "the components")
	}
	for _, c := range p.hcp.Status.Hangar.Components {
		if plan.IsAuxiliary(c.Name) {
			if c.State == v1beta1.ComponentFailing {
				f.auxiliary = report.Verdict{Reason: v1beta1.ReasonComponentFailing, Message: p.describe(c)}
			}
			continue
		} else if !c.Serves() {
			f.unready = append(f.unready, c.Name)
		} else if c.State != v1beta1.ComponentReady {
			f.short = append(f.short, c.Name)
		}
		if c.State == v1beta1.ComponentStarting && c.Message != "" {
			f.delay = cmp.Or(f.delay, ": "+p.describe(c))
		}
		if c.State == v1beta1.ComponentFailing {
			f.breaks(v1beta1.ReasonComponentFailing, p.describe(c))
		}
	}
	judge := func(kind, name, readyReason string) {
		c := p.component(name)
		reason := map[v1beta1.ComponentState]string{v1beta1.ComponentReady: readyReason, v1beta1.ComponentFailing: v1beta1.ReasonComponentFailing}[c.State]
		p.conditions.Set(kind, c.Serves(), cmp.Or(reason, v1beta1.ReasonWaitingForAvailable), p.describe(c))
	}
	if p.hcp.Spec.Etcd.Unmanaged == nil {
		judge(v1beta1.EtcdAvailable, v1beta1.Etcd, v1beta1.ReasonQuorumAvailable)
	}
	judge(v1beta1.KubeAPIServerAvailable, v1beta1.KubeAPIServer, v1beta1.ReasonAsExpected)
}

func (p *pass) describe(c v1beta1.ComponentStatus) string {
	if c.Message == "" {
		return c.Name + " is " + strings.ToLower(string(c.State))
	}
	text := c.Name + " " + c.Message
	if cluster := owned.Cluster(p.hcp); c.State == v1beta1.ComponentFailing {
		text += fmt.Sprintf("\n  see `hangar logs -n %s %s %s`", cluster.Namespace, cluster.Name, plan.LogOf(c))
	}
	return problem.OneLine(errors.New(text))
}

// judgeGuest holds a new cluster back until a user's first command would work.
func (p *pass) judgeGuest(f *findings) {
	id := p.plane().ID
	if !p.hcp.Status.Initialized && p.applied && p.component(v1beta1.KubeAPIServer).Serves() && !p.unfounded() {
		config := p.cluster.OperatorConfig()
		p.hcp.Status.Initialized = p.usable.Get(id, p.credential(), func(ctx context.Context, _ func(string)) (struct{}, error) {
			return struct{}{}, guest.AwaitUsable(ctx, config)
		}).Done
	}
	if p.stored.Status.Initialized {
		p.usable.Forget(id)
	}
	if !p.hcp.Status.Initialized && len(f.unready) == 0 {
		f.unready = append(f.unready, "the default ServiceAccount")
	}
}

// judgeWorkers says what a worker would find.
func (p *pass) judgeWorkers() {
	if meta.IsStatusConditionTrue(p.hcp.Status.Conditions, v1beta1.InfrastructureReady) && p.component(v1beta1.KubeAPIServer).Serves() {
		p.conditions.Fine(v1beta1.IgnitionEndpointAvailable, "workers fetch their configuration from "+p.hcp.Status.IgnitionEndpoint)
	} else {
		p.conditions.Set(v1beta1.IgnitionEndpointAvailable, false, v1beta1.ReasonWaitingForAvailable, "waiting for the API server and its addresses")
	}
	switch networkType := p.hcp.Spec.Networking.NetworkType; {
	case resolve.ProvidesPodNetwork(p.hcp):
		p.conditions.Fine(v1beta1.PodNetworkProvided, "Hangar's own network stands in for "+networkType+": all nodes must be in one subnet, and NetworkPolicy is not enforced")
	case p.hcp.Spec.Hangar.Release.IsOpenShift() && networkType != "Other":
		p.conditions.Set(v1beta1.PodNetworkProvided, false, v1beta1.ReasonNotProvided, "networkType is "+networkType+", which is up to the release's network operator")
	case resolve.BringsOwnNetwork(&p.hcp.Spec.ClusterSettings):
		p.conditions.Set(v1beta1.PodNetworkProvided, false, v1beta1.ReasonNotProvided, "networkType is "+networkType+": nodes turn Ready once you install a CNI")
	default:
		p.conditions.Set(v1beta1.PodNetworkProvided, false, v1beta1.ReasonNotProvided, "the capability "+addons.PodNetwork+" is off, or the release lacks it: nodes turn Ready once a CNI is installed")
	}
}
