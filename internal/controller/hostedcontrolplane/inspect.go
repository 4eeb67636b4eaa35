package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// usagePeriod is how often a running etcd is asked how full it is.
const usagePeriod = 15 * time.Second

// findings are what runs, and how well.
type findings struct {
	lifecycle.Observed
	// resting says that the API server is off because the cluster sleeps.
	resting bool
	// blocked is the first fault that a person has to repair. impaired is one that the cluster serves despite, and
	// that holds up no operation.
	blocked, impaired report.Verdict
	// unready are what keeps the cluster from serving, and short those that serve with too few pods or old ones.
	unready, short []string
	// delay is the first known reason for either.
	delay string
}

func (f *findings) block(reason, message string) {
	if f.blocked.Reason == "" {
		f.blocked = report.Verdict{Reason: reason, Message: message}
	}
}

// inspect looks at what runs, whatever became of the phases before it, and keeps the background tasks going.
func (p *pass) inspect(ctx context.Context, phaseErr error) (*findings, error) {
	running, err := p.Runtime.Observe(ctx, p.plane())
	if err != nil {
		return nil, err
	}
	status := &p.hcp.Status
	status.Hangar.Components = running.Workloads
	found := &findings{Observed: lifecycle.Observed{
		Components: essential(running.Workloads),
		Endpoints:  running.Endpoints,
		Stopping:   running.Stopping,
		Stopped:    len(running.Workloads) == 0 && !running.Stopping,
	}}
	found.resting = status.Hangar.Power.State == v1beta1.PowerAsleep && status.Hangar.Operation != v1beta1.OperationRestore &&
		!slices.ContainsFunc(running.Workloads, func(c v1beta1.ComponentStatus) bool { return c.Name == v1beta1.KubeAPIServer })

	if running.DiskFull != nil {
		found.block(v1beta1.ReasonDiskFull, problem.OneLine(running.DiskFull))
		p.due(recheck)
	}
	if report.ConditionOf(phaseErr) != v1beta1.InfrastructureReady {
		p.inspectEndpoints(running.Endpoints, found)
	}
	if !found.resting {
		p.inspectOwnEtcd(found)
		p.inspectComponents(running.Workloads, found)
		p.inspectAggregation(found)
		p.inspectFirstUse(found)
	}
	found.Usable = len(found.unready) == 0
	if p.applied {
		p.inspectForOperations(found)
	}
	return found, nil
}

// inspectForOperations is the part that has a meaning only once the stored stage has been applied.
func (p *pass) inspectForOperations(found *findings) {
	p.inspectUsage(found)
	found.Settled = found.Usable && len(found.short) == 0 && p.cluster.Runs == plan.Everything && !p.cp.Restoring()
	if found.blocked.Reason == v1beta1.ReasonComponentFailing {
		found.Failure = found.blocked.Message
	}
	if found.Settled {
		p.hcp.Status.Hangar.Keys.Trust = p.cluster.Workers(false).Trust()
		if p.shape.WatchNodes {
			found.Nodes = p.nodesBehind()
		}
	}
	p.syncPayload(found)
	p.keepExemption(found)
	found.Task = p.runOperationTask(found.Observed)
	// The next decision depends on these, and no watch would bring it.
	if p.cp.PayloadDue != p.payloadDue() || p.cp.Power.State == v1beta1.PowerWaking && p.before.Status.Ready != found.Usable {
		p.due(time.Millisecond)
	}
	p.cp.PayloadDue = p.payloadDue()
}

func (p *pass) inspectEndpoints(endpoints []runtime.Endpoint, found *findings) {
	if p.cp != nil {
		endpoints = p.cp.CurrentEndpoints(endpoints)
	}
	serving := len(endpoints) > 0
	message := "the API server is published at " + workload.Address(p.hcp.Status.ControlPlaneEndpoint).URL()
	for _, e := range endpoints {
		if e.Problem != "" {
			message = problem.OneLine(errors.New(e.Problem))
			p.conditions.Set(v1beta1.InfrastructureReady, false, v1beta1.ReasonEndpointUnavailable, message)
			found.block(v1beta1.ReasonEndpointUnavailable, message)
			found.unready = append(found.unready, "its address")
			return
		}
		serving = serving && e.Serving
		if e.Note != "" && e.PortID == plan.APIPort() {
			message += "; " + e.Note
		}
	}
	if serving {
		p.conditions.MarkTrue(v1beta1.InfrastructureReady, message)
		return
	}
	p.conditions.Set(v1beta1.InfrastructureReady, false, v1beta1.ReasonWaitingForAvailable,
		"waiting for the API server to be published")
	found.unready = append(found.unready, "its address")
}

func (p *pass) inspectComponents(all []v1beta1.ComponentStatus, found *findings) {
	if len(all) == 0 {
		found.unready = append(found.unready, "the components")
	}
	for _, c := range all {
		if plan.IsAuxiliary(c.Name) {
			if isFailing(c) {
				found.impaired = report.Verdict{Reason: v1beta1.ReasonComponentFailing, Message: p.describe(c)}
			}
			continue
		}
		if !c.Serves() {
			found.unready = append(found.unready, c.Name)
		} else if c.State != v1beta1.ComponentReady {
			found.short = append(found.short, c.Name)
		}
		if c.State == v1beta1.ComponentStarting && c.Message != "" && found.delay == "" {
			found.delay = ": " + p.describe(c)
		}
		if isFailing(c) {
			found.block(v1beta1.ReasonComponentFailing, p.describe(c))
		}
	}
}

func (p *pass) describe(c v1beta1.ComponentStatus) string {
	if c.Message == "" {
		return c.Name + " is " + strings.ToLower(string(c.State))
	}
	text := c.Name + " " + c.Message
	if isFailing(c) {
		cluster := owned.Cluster(p.hcp)
		text += fmt.Sprintf("\n  see `hangar logs -n %s %s %s`", cluster.Namespace, cluster.Name, plan.LogOf(c))
	}
	return problem.OneLine(errors.New(text))
}

// inspectOwnEtcd asks the user's etcd only while the API server is not ready: the API server takes a minute to give up
// on it, and then says little.
func (p *pass) inspectOwnEtcd(found *findings) {
	if !p.applied || p.cluster.Spec.Etcd.Unmanaged == nil {
		return
	}
	own, inputs := p.cluster.Spec.Etcd.Unmanaged, &p.cluster.Inputs
	reached := async.Result[struct{}]{Done: true}
	if !found.Component(v1beta1.KubeAPIServer).Serves() {
		store := etcd.Access{
			Endpoint: strings.Join(clusterspec.EtcdEndpoints(own), ","), CA: inputs.EtcdCA, Client: inputs.EtcdClient,
		}
		reached = async.Do(p.tasks, async.Task[struct{}]{
			Name:  "reach the user's etcd",
			Input: digest(store),
			Run:   async.Action(func(ctx context.Context) error { return p.Datastore.Reach(ctx, store) }),
		})
	}
	switch {
	case reached.Err != nil:
		message := problem.OneLine(fmt.Errorf(
			"spec.etcd.unmanaged.endpoint: %w\n  check that etcd runs there, and the certificates in its clientSecret",
			reached.Err))
		p.conditions.Set(v1beta1.UnmanagedEtcdAvailable, false, v1beta1.ReasonEndpointUnavailable, message)
		found.block(v1beta1.ReasonEndpointUnavailable, message)
	case reached.Done:
		p.conditions.MarkTrue(v1beta1.UnmanagedEtcdAvailable, own.Endpoint+" answers")
	default:
		p.conditions.Unknown(v1beta1.UnmanagedEtcdAvailable, "connecting to "+own.Endpoint)
	}
}

// inspectUsage tells of a store that etcd could not bring under its quota by itself.
func (p *pass) inspectUsage(found *findings) {
	if !found.Component(v1beta1.Etcd).Serves() || p.cp.Restoring() {
		return
	}
	id := p.id()
	store := p.cluster.Etcd()
	r := p.reconciler
	full := async.Do(p.tasks, async.Task[bool]{
		Name:   "measure etcd",
		Input:  p.credential(),
		Period: usagePeriod,
		Run: func(ctx context.Context, _ func(bool)) (bool, error) {
			usage, err := r.Datastore.Usage(ctx, store)
			if err == nil {
				r.Stores.Set(id, usage)
			}
			return usage.Full, err
		},
	})
	if full.Value {
		found.block(v1beta1.ReasonEtcdQuotaExceeded,
			"etcd has used up its quota or its disk, and takes no writes but deletions"+
				" -> delete objects, and it goes on by itself; or raise quota-backend-bytes in etcd's extraArgs, "+
				"in spec.hangar.components")
	}
}

// inspectAggregation holds an OpenShift cluster back, after each start, until its API server has found the aggregated
// ones. That lags behind their own probes.
func (p *pass) inspectAggregation(found *findings) {
	status := &p.hcp.Status
	foundBefore := p.before.Status.Ready && status.Hangar.Power.State != v1beta1.PowerWaking
	if !p.distribution().Traits().AggregatesAPIs || len(found.unready) > 0 || foundBefore {
		return
	}
	// Without a plan, as when it is paused, only the components can tell.
	ready := status.Initialized
	if p.applied {
		access := p.access()
		endpoints := p.distribution().Endpoints(p.cluster)
		groups, implicit := endpoints.AggregatedAPIs, endpoints.OAuthImplicit
		ready = async.Do(p.tasks, async.Task[struct{}]{
			Name:  "await OpenShift's APIs",
			Input: digest(groups) + implicit + p.credential(),
			Run: async.Action(func(ctx context.Context) error {
				return p.Guest.AwaitOpenShift(ctx, access, groups, implicit)
			}),
		}).Done
	}
	if !ready {
		found.unready = append(found.unready, "OpenShift's APIs")
	}
}

// inspectFirstUse holds a new cluster back until a user's first command would work.
func (p *pass) inspectFirstUse(found *findings) {
	used := p.hcp.Status.Initialized
	if !used && p.applied && !found.Component(v1beta1.KubeAPIServer).Serves() {
		p.writePrepared(found)
	}
	if !used && p.applied && found.Component(v1beta1.KubeAPIServer).Serves() && !p.lacksFoundation() {
		access, collect := p.access(), p.collectPrepared()
		used = async.Do(p.tasks, async.Task[struct{}]{
			Name:  "await the default ServiceAccount",
			Input: p.credential(),
			Run: async.Action(func(ctx context.Context) error {
				err := p.Guest.AwaitUsable(ctx, access)
				if err == nil {
					collect(ctx)
				}
				return err
			}),
		}).Done
		p.cp.Used = used
	}
	if !used && len(found.unready) == 0 {
		found.unready = append(found.unready, "the default ServiceAccount")
	}
}
