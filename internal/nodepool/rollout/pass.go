package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A pass looks once at all of one cluster's nodes. Each write names the version that it saw, so an informer that is
// behind only costs another pass.
type pass struct {
	*csrapprover.Approver
	now time.Time

	failure error
	// retry says that something is left which no watch would tell of.
	retry bool
}

func (p *pass) run(ctx context.Context, pools map[string]Pool) reports {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	admission := map[string]csrapprover.Pool{}
	for _, pool := range pools {
		admission[pool.Name] = pool.admission()
	}
	memberships, errs := p.Reconcile(ctx, admission, p.now)
	for _, err := range errs {
		p.collect(err)
	}
	nodes := map[string][]Node{}
	for key, pool := range pools {
		nodes[key] = p.reconcilePool(ctx, pool, memberships[pool.Name].Members)
	}
	all := reports{}
	for key, pool := range pools {
		report := Report{Of: pool, Nodes: nodes[key], Arrivals: memberships[pool.Name].Arrivals}
		if p.failure != nil {
			report.Failure = p.failure.Error()
		}
		all[key] = report
	}
	return all
}

// collect goes on past a failure, and keeps the first that is worth reporting.
func (p *pass) collect(err error) {
	if client.IgnoreNotFound(err) == nil {
		return
	}
	p.retry = true
	if p.failure == nil && !isTransient(err) {
		p.failure = err
	}
}

// isTransient reports whether an error only means a race, or an API server that is restarting.
func isTransient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	return unreachable || raced || errors.Is(err, csrapprover.ErrPending)
}

// reconcilePool takes each of a pool's nodes one step further.
func (p *pass) reconcilePool(ctx context.Context, pool Pool, members []csrapprover.Member) []Node {
	var nodes []*corev1.Node
	for _, member := range members {
		nodes = append(nodes, member.Node)
	}
	next := nextToUpdate(pool, nodes)
	var statuses []Node
	for _, member := range members {
		status := describe(member)
		status.Failure = cmp.Or(status.Failure, pool.whyUnfit(member.Node))
		switch {
		case pool.Paused:
		case pool.Machines.of(status.Name).Leaving:
			// The Machine controller drains it.
		default:
			status.Updating = p.reconcileNode(ctx, pool, member.Node, slices.Contains(next, status.Name))
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// reconcileNode says what the node's update or drain waits for, or "".
func (p *pass) reconcileNode(ctx context.Context, pool Pool, node *corev1.Node, isNext bool) (waiting string) {
	want := node.DeepCopy()
	machine := pool.Machines.of(node.Name)
	setLabelsAndTaints(want, pool)
	if want.Spec.ProviderID == "" {
		want.Spec.ProviderID = machine.ProviderID
	}
	switch {
	case isNext:
		waiting = p.beginUpdate(pool, want)
	case isUpdating(node):
		waiting = p.continueUpdate(ctx, pool, want)
	}
	p.collect(patchNode(ctx, p.API, node, want))
	return waiting
}

func patchNode(ctx context.Context, api kubernetes.Interface, was, want *corev1.Node) error {
	if equality.Semantic.DeepEqual(was, want) {
		return nil
	}
	log.FromContext(ctx).Info("patching a node", "node", was.Name, "cordoned", want.Spec.Unschedulable,
		"desiredConfig", want.Annotations[ignition.DesiredAnnotation])
	patch, err := client.MergeFromWithOptions(was, client.MergeFromWithOptimisticLock{}).Data(want)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: "hangar"}
	_, err = api.CoreV1().Nodes().Patch(ctx, was.Name, types.MergePatchType, patch, options)
	return err
}

func (p *pass) deleteNode(ctx context.Context, name, reason string) {
	log.FromContext(ctx).Info("deleting a node", "node", name, "reason", reason)
	p.collect(p.DeleteNode(ctx, name))
}

func describe(member csrapprover.Member) Node {
	node := member.Node
	return Node{
		Name:           node.Name,
		KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		ProviderID:     node.Spec.ProviderID,
		Since:          readiness(node).LastTransitionTime.Time,
		Hash:           node.Annotations[ignition.CurrentAnnotation],
		Unready:        Unready(node),
		Denial:         member.Denial,
		Failure:        node.Annotations[ignition.FailureAnnotation],
	}
}

func readiness(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{Message: "its kubelet has not reported", LastTransitionTime: node.CreationTimestamp}
}

// Unready says why a node is not Ready, or "".
func Unready(node *corev1.Node) string {
	c := readiness(node)
	switch {
	case c.Status == corev1.ConditionTrue:
		return ""
	case c.Message == "":
		return "its kubelet does not say why"
	}
	return fmt.Sprintf("%.300s", c.Message)
}
