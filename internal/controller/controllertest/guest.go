package controllertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/payload"
)

// Guest stands for the APIs of all hosted clusters. Each answers while its kube-apiserver is ready in the runtime.
type Guest struct {
	Calls
	env *Env

	mu         sync.Mutex
	nodes      map[string]guest.Nodes
	exemptions map[string]guest.Exemption
	conditions map[string][]metav1.Condition

	// AnswersEarly has the methods that wait for an API server go on before it is ready.
	AnswersEarly atomic.Bool
}

func newGuest(e *Env) *Guest {
	return &Guest{
		env:        e,
		nodes:      map[string]guest.Nodes{},
		exemptions: map[string]guest.Exemption{},
		conditions: map[string][]metav1.Condition{},
	}
}

var errRefused = errors.New("connection refused")

func (g *Guest) call(ctx context.Context, access guest.Access, method string) error {
	if !g.env.Runtime.Ready(access.ID, v1beta1.KubeAPIServer) {
		return errRefused
	}
	return g.enter(ctx, access.ID, method)
}

// await is call for a method that waits for some workloads.
func (g *Guest) await(ctx context.Context, access guest.Access, method string, workloads ...string) error {
	for _, name := range workloads {
		if name == v1beta1.KubeAPIServer && g.AnswersEarly.Load() {
			continue
		}
		if err := g.env.awaitWorkload(ctx, access.ID, name); err != nil {
			return err
		}
	}
	return g.enter(ctx, access.ID, method)
}

// AwaitUsable implements hostedcontrolplane.Guest.
func (g *Guest) AwaitUsable(ctx context.Context, access guest.Access) error {
	return g.await(ctx, access, "AwaitUsable", v1beta1.KubeAPIServer, v1beta1.KubeControllerManager)
}

// AwaitAnswers implements hostedcontrolplane.Guest.
func (g *Guest) AwaitAnswers(ctx context.Context, access guest.Access) error {
	return g.await(ctx, access, "AwaitAnswers", v1beta1.KubeAPIServer)
}

// AwaitOpenShift implements hostedcontrolplane.Guest.
func (g *Guest) AwaitOpenShift(ctx context.Context, access guest.Access, _ []string, _ string) error {
	return g.await(ctx, access, "AwaitOpenShift", v1beta1.KubeAPIServer, v1beta1.OpenShiftAPIServer)
}

// SetNodes gives a cluster nodes that a rotation does not wait for.
func (g *Guest) SetNodes(id string, names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.nodes[id] = guest.Nodes{}
	for _, name := range names {
		g.nodes[id][name] = guest.Node{}
	}
}

// SetTrust gives a cluster a node of Hangar's that has taken up some CAs, named as in status.hangar.keys.trust.
func (g *Guest) SetTrust(id, node, trust string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nodes[id] == nil {
		g.nodes[id] = guest.Nodes{}
	}
	g.nodes[id][node] = guest.Node{Trust: &trust}
}

// Nodes implements hostedcontrolplane.Guest.
func (g *Guest) Nodes(ctx context.Context, access guest.Access) (guest.Nodes, error) {
	if err := g.call(ctx, access, "Nodes"); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.nodes[access.ID]), nil
}

// Exempt implements hostedcontrolplane.Guest.
func (g *Guest) Exempt(ctx context.Context, access guest.Access, exemption guest.Exemption) error {
	if err := g.call(ctx, access, "Exempt"); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.exemptions[access.ID] = exemption
	return nil
}

// Exemption is what a cluster's webhooks skip now.
func (g *Guest) Exemption(id string) guest.Exemption {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.exemptions[id]
}

// CheckKMS implements hostedcontrolplane.Guest.
func (g *Guest) CheckKMS(ctx context.Context, access guest.Access) error {
	return g.call(ctx, access, "CheckKMS")
}

// RepublishClientCAs implements hostedcontrolplane.Guest.
func (g *Guest) RepublishClientCAs(ctx context.Context, access guest.Access) error {
	return g.call(ctx, access, "RepublishClientCAs")
}

// RewriteSecrets implements hostedcontrolplane.Guest.
func (g *Guest) RewriteSecrets(ctx context.Context, access guest.Access, _ bool) error {
	return g.call(ctx, access, "RewriteSecrets")
}

// ReissueTokenSecrets implements hostedcontrolplane.Guest.
func (g *Guest) ReissueTokenSecrets(ctx context.Context, access guest.Access) error {
	return g.call(ctx, access, "ReissueTokenSecrets")
}

// SetPayloadConditions has a cluster's payload report these, in place of those of one that is in order.
func (g *Guest) SetPayloadConditions(id string, conditions ...metav1.Condition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conditions[id] = conditions
}

// SyncPayload implements hostedcontrolplane.Guest. Every payload is applied at once.
func (g *Guest) SyncPayload(
	ctx context.Context, target payload.Target, from payload.Report, publish func(payload.Report),
) error {
	access := guest.Access{ID: target.ID, Config: target.Config}
	if err := g.await(ctx, access, "SyncPayload", v1beta1.KubeAPIServer); err != nil {
		return err
	}
	now := metav1.NewTime(g.env.Clock.Now()).Rfc3339Copy()
	version := *from.Version.DeepCopy()
	version.Complete(now)
	var published []metav1.Condition
	return poll(ctx, func() bool {
		conditions := g.payloadConditions(access.ID, target, now)
		if !slices.Equal(conditions, published) {
			publish(payload.Report{Version: *version.DeepCopy(), Payload: from.Payload, Conditions: conditions})
			published = conditions
		}
		return false
	})
}

func (g *Guest) payloadConditions(id string, target payload.Target, at metav1.Time) (all []metav1.Condition) {
	fine := func(kind string, status metav1.ConditionStatus) metav1.Condition {
		message := fmt.Sprint("Cluster version is ", target.Release.Version)
		return metav1.Condition{Type: kind, Status: status, Reason: v1beta1.ReasonAsExpected, Message: message}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range append([]metav1.Condition{
		fine(v1beta1.ClusterVersionAvailable, True),
		fine(v1beta1.ClusterVersionProgressing, False),
		fine(v1beta1.ClusterVersionSucceeding, True),
		fine(v1beta1.ClusterVersionUpgradeable, True),
	}, g.conditions[id]...) {
		c.LastTransitionTime = at
		meta.SetStatusCondition(&all, c)
	}
	return all
}
