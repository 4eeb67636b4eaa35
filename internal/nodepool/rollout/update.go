package rollout

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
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
	// Refresh says that it only gets other CAs or credentials, and is neither cordoned nor drained.
	Refresh bool `json:"refresh,omitempty"`
	// Reboot is the ID of the boot that is to end. The node then keeps its configuration.
	Reboot string `json:"reboot,omitempty"`
}

func isUpdating(node *corev1.Node) bool { return node.Annotations[updateAnnotation] != "" }

func (pool Pool) onlyRefreshes(node *corev1.Node) bool {
	return !pool.Remove && pool.Shape != "" && node.Annotations[ignition.ShapeAnnotation] == pool.Shape
}

func (pool Pool) needsUpdate(node *corev1.Node) bool {
	current := node.Annotations[ignition.CurrentAnnotation]
	switch {
	case pool.Remove:
		return true
	case current == "", current == pool.Hash:
		return false
	case pool.onlyRefreshes(node):
		return pool.Refresh
	}
	return pool.Roll
}

func wantsReboot(node *corev1.Node) bool {
	boot := node.Annotations[ignition.RebootRequiredAnnotation]
	return boot != "" && boot == node.Status.NodeInfo.BootID
}

// whyUnfit says why a node could not run the configuration that it is to get, or "".
func (pool Pool) whyUnfit(node *corev1.Node) string {
	if pool.Remove || !pool.NeedsCgroupV2 || node.Annotations[ignition.CgroupV1Annotation] == "" || !pool.needsUpdate(node) {
		return ""
	}
	return "it has cgroups of version 1, which the new kubelet refuses, and is left as it is -> " +
		"boot it with systemd.unified_cgroup_hierarchy=1, or set failCgroupV1: false in a KubeletConfig"
}

// nextToUpdate names the nodes whose update may begin. One that is not Ready counts as unavailable, and may itself
// begin at any time, since the change may be what repairs it.
func nextToUpdate(pool Pool, nodes []*corev1.Node) (names []string) {
	budget, _ := intstr.GetScaledValueFromIntOrPercent(&pool.MaxUnavailable, len(nodes), false)
	budget = max(budget, 1)
	for _, node := range nodes {
		if isUpdating(node) || Unready(node) != "" {
			budget--
		}
	}
	for _, node := range nodes {
		switch {
		case isUpdating(node), !pool.needsUpdate(node) && !wantsReboot(node), pool.whyUnfit(node) != "":
		case pool.Remove, Unready(node) != "":
			names = append(names, node.Name)
		case budget > 0:
			names = append(names, node.Name)
			budget--
		}
	}
	return names
}

// beginUpdate changes a copy of a node, and says what is waited for.
func (p *pass) beginUpdate(pool Pool, node *corev1.Node) string {
	u := update{Since: metav1.NewTime(p.now), Cordoned: node.Spec.Unschedulable}
	if pool.needsUpdate(node) {
		u.Refresh = pool.onlyRefreshes(node)
	} else {
		u.Reboot = node.Status.NodeInfo.BootID
	}
	text, _ := json.Marshal(u)
	node.Annotations[updateAnnotation] = string(text)
	if u.Refresh {
		return "is getting other keys"
	}
	node.Spec.Unschedulable = true
	return "is being cordoned"
}

// continueUpdate changes a copy of a node by one step of drain, apply and uncordon. It says what is waited for.
func (p *pass) continueUpdate(ctx context.Context, pool Pool, node *corev1.Node) string {
	var u update
	_ = json.Unmarshal([]byte(node.Annotations[updateAnnotation]), &u) // a malformed one has run out of time
	if u.Refresh {
		continueRefresh(pool, node)
		return "is getting other keys"
	}
	if !pool.Remove && u.isDone(pool, node) {
		endUpdate(node)
		node.Spec.Unschedulable = u.Cordoned
		return "is being uncordoned"
	}
	if node.Annotations[ignition.DesiredAnnotation] == "" && node.Annotations[ignition.RebootAnnotation] == "" {
		waiting, err := drain(ctx, p.API, node, pool.DrainTimeout, p.now.Sub(u.Since.Time))
		p.collect(err)
		if waiting != "" {
			p.retry = true
			return waiting
		}
	}
	if pool.Remove {
		p.deleteNode(ctx, node.Name, "its pool is being deleted")
		return "is being deleted"
	}
	if u.Reboot != "" {
		node.Annotations[ignition.RebootAnnotation] = u.Reboot
		return "is rebooting"
	}
	if !pool.Roll {
		return "waits for its configuration to be served"
	}
	node.Annotations[ignition.DesiredAnnotation] = pool.Hash
	return "is applying the configuration"
}

func (u update) isDone(pool Pool, node *corev1.Node) bool {
	if u.Reboot != "" {
		return node.Annotations[ignition.RebootRequiredAnnotation] != u.Reboot && Unready(node) == ""
	}
	return node.Annotations[ignition.CurrentAnnotation] == pool.Hash
}

// continueRefresh is for a node that keeps its pods. If the pool changes its shape meanwhile, the node
// begins anew.
func continueRefresh(pool Pool, node *corev1.Node) {
	current := node.Annotations[ignition.CurrentAnnotation]
	desired := node.Annotations[ignition.DesiredAnnotation]
	retrying := current == ignition.Partial && desired == pool.Hash && !pool.Remove
	switch {
	case current == pool.Hash, !retrying && !pool.onlyRefreshes(node):
		endUpdate(node)
	case pool.Refresh:
		node.Annotations[ignition.DesiredAnnotation] = pool.Hash
	}
}

func endUpdate(node *corev1.Node) {
	delete(node.Annotations, updateAnnotation)
	delete(node.Annotations, ignition.DesiredAnnotation)
	delete(node.Annotations, ignition.RebootAnnotation)
}
