package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// updateAnnotation is on a node from its cordon to its uncordon, so that any operator can go on with it.
const updateAnnotation = "hangar.dev/update"

type update struct {
	Since metav1.Time `json:"since"`
	// Cordoned says that someone else had cordoned the node, which then stays so.
	Cordoned bool `json:"cordoned,omitempty"`
	// Refresh says that it only gets other CAs, and is neither cordoned nor drained.
	Refresh bool `json:"refresh,omitempty"`
}

func (pool Pool) onlyRefreshes(node *corev1.Node) bool {
	return !pool.Remove && pool.Shape != "" && node.Annotations[ignition.ShapeAnnotation] == pool.Shape
}

func (pool Pool) mayUpdate(node *corev1.Node) bool {
	if pool.onlyRefreshes(node) {
		return pool.Refresh
	}
	return pool.Roll
}

func updating(node *corev1.Node) bool { return node.Annotations[updateAnnotation] != "" }

// whoseTurn names the nodes whose update may begin. One that is not Ready counts as unavailable, and
// may itself begin at any time, since the change may be what mends it.
func whoseTurn(pool Pool, nodes []*corev1.Node) (names []string) {
	room, _ := intstr.GetScaledValueFromIntOrPercent(&pool.MaxUnavailable, len(nodes), false)
	room = max(room, 1)
	for _, node := range nodes {
		if updating(node) || Unready(node) != "" {
			room--
		}
	}
	for _, node := range nodes {
		has := node.Annotations[ignition.CurrentAnnotation]
		switch {
		case updating(node), !pool.Remove && (!pool.mayUpdate(node) || has == "" || has == pool.Hash):
		case pool.Remove, Unready(node) != "":
			names = append(names, node.Name)
		case room > 0:
			names, room = append(names, node.Name), room-1
		}
	}
	return names
}

// update changes a copy of a node by one step of cordon, drain, apply and uncordon. It says what is waited for.
func (p *pass) update(ctx context.Context, pool Pool, node *corev1.Node, begin bool) string {
	var u update
	if begin {
		u = update{Since: metav1.Now(), Cordoned: node.Spec.Unschedulable, Refresh: pool.onlyRefreshes(node)}
		text, _ := json.Marshal(u)
		if node.Annotations[updateAnnotation] = string(text); u.Refresh {
			return "is getting other keys"
		}
		node.Spec.Unschedulable = true
		return "is being cordoned"
	} else if !updating(node) {
		return ""
	}
	_ = json.Unmarshal([]byte(node.Annotations[updateAnnotation]), &u) // one that was spoiled has run out of time
	if u.Refresh {
		return refresh(pool, node)
	} else if node.Annotations[ignition.CurrentAnnotation] == pool.Hash && !pool.Remove {
		delete(node.Annotations, updateAnnotation)
		delete(node.Annotations, ignition.DesiredAnnotation)
		node.Spec.Unschedulable = u.Cordoned
		return "is being uncordoned"
	}
	if node.Annotations[ignition.DesiredAnnotation] == "" {
		if waiting := p.drainWithin(ctx, pool, node, u.Since.Time); waiting != "" {
			return waiting
		}
	}
	if pool.Remove {
		p.note(p.Dismiss(ctx, node.Name))
		return "is being deleted"
	} else if !pool.Roll {
		return "waits for its configuration to be served"
	}
	node.Annotations[ignition.DesiredAnnotation] = pool.Hash
	return "is applying the configuration"
}

// refresh is update for a node that keeps its pods. If the pool changes in more than its CAs meanwhile, the node begins anew.
func refresh(pool Pool, node *corev1.Node) string {
	has := node.Annotations[ignition.CurrentAnnotation]
	if retrying := has == ignition.Partial && node.Annotations[ignition.DesiredAnnotation] == pool.Hash && !pool.Remove; has == pool.Hash || !retrying && !pool.onlyRefreshes(node) {
		delete(node.Annotations, updateAnnotation)
		delete(node.Annotations, ignition.DesiredAnnotation)
	} else if pool.Refresh {
		node.Annotations[ignition.DesiredAnnotation] = pool.Hash
	}
	return "is getting other keys"
}

// drainWithin goes on with a drain that has time left. It says what is waited for, or "".
func (p *pass) drainWithin(ctx context.Context, pool Pool, node *corev1.Node, since time.Time) string {
	if pool.DrainTimeout <= 0 || time.Since(since) < pool.DrainTimeout {
		if left := p.drain(ctx, node); left != "" {
			p.again = true
			return "is being drained: " + left
		}
	}
	return ""
}

// drain asks for the eviction of each pod that would come back elsewhere or not at all, and names one that is left.
func (p *pass) drain(ctx context.Context, node *corev1.Node) (left string) {
	pods, err := p.API.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if p.note(err); err != nil {
		return "its pods cannot be listed"
	}
	var refused string
	for _, pod := range pods.Items {
		owner, name := metav1.GetControllerOf(&pod), pod.Namespace+"/"+pod.Name
		switch {
		case owner != nil && owner.Kind == "DaemonSet", pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
			continue
		case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
			continue
		case pod.DeletionTimestamp != nil && Unready(node) != "":
			continue // no kubelet may be there to finish it
		case pod.DeletionTimestamp == nil:
			err := p.API.PolicyV1().Evictions(pod.Namespace).Evict(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}})
			if apierrors.IsTooManyRequests(err) {
				refused = cmp.Or(refused, "a PodDisruptionBudget keeps the pod "+name+" -> make room for it elsewhere, or set spec.nodeDrainTimeout")
			} else {
				p.note(err)
			}
		}
		left = cmp.Or(left, "the pod "+name+" is ending")
	}
	return cmp.Or(refused, left)
}
