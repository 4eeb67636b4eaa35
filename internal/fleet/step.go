package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/release"
)

// A Member is a cluster with its pools, and with their managedFields. Cluster is nil if there is none.
type Member struct {
	Cluster *v1beta1.HostedCluster
	Pools   []v1beta1.NodePool
}

// A Step is how a cluster stands, and what to change next.
type Step struct {
	State   hangarv1.RolloutClusterState
	Message string
	// Release, if set, goes into the cluster's spec.
	Release string
	// Pools get the release that their control plane runs.
	Pools []string
}

// canonical is a release as a command would have written it into a spec.
func canonical(image string) (name, builtin string) {
	source, err := release.ParseSource(image)
	if err != nil {
		return image, ""
	}
	return source.String(), source.Builtin
}

// Path lists the releases that a cluster has yet to run, in order.
func Path(spec *hangarv1.RolloutSpec, running *v1beta1.RunningRelease) (path []string) {
	target, builtin := canonical(spec.Release)
	if have, _ := canonical(running.ReleaseImage); have == target {
		return nil
	}
	from, to := kubeversion.Minor(running.Release.KubernetesVersion), kubeversion.Minor(builtin)
	between := map[int]string{}
	for minor := from + 1; minor < to; minor++ {
		between[minor] = release.BuiltinPrefix + kubeversion.Expand(fmt.Sprint("1.", minor))
	}
	for name, image := range spec.Via {
		if minor := kubeversion.Minor(name + ".0"); minor > from && (minor < to || builtin == "") {
			between[minor] = image
		}
	}
	for _, minor := range slices.Sorted(maps.Keys(between)) {
		image, _ := canonical(between[minor])
		path = append(path, image)
	}
	return append(path, target)
}

// ownerOf names who would put an object's release back, or is "".
func ownerOf(spec *hangarv1.RolloutSpec, object metav1.Object) string {
	if owner := metav1.GetControllerOf(object); owner != nil {
		return "the " + owner.Kind + " " + owner.Name
	}
	// These change a field once, and keep no copy of it.
	imperative := []string{"hangar", "hangar-cli", "kubectl-create", "kubectl-edit", "kubectl-patch"}
	for _, entry := range object.GetManagedFields() {
		var owns struct {
			Spec struct {
				Release struct {
					Image *struct{} `json:"f:image"`
				} `json:"f:release"`
			} `json:"f:spec"`
		}
		fields, _ := json.Marshal(entry.FieldsV1)
		if json.Unmarshal(fields, &owns) == nil && owns.Spec.Release.Image != nil &&
			!slices.Contains(imperative, entry.Manager) && !slices.Contains(spec.OverrideManagers, entry.Manager) {
			return "the field manager " + entry.Manager
		}
	}
	return ""
}

// Obstacle says why a rollout leaves a cluster alone, or is "".
func Obstacle(spec *hangarv1.RolloutSpec, hc *v1beta1.HostedCluster) string {
	if hc == nil || hc.DeletionTimestamp != nil {
		return "it was deleted"
	}
	running := hc.Status.Hangar.Running
	if running == nil {
		return "it has never run"
	}
	if !selects(spec, hc) {
		return "it no longer matches the selector"
	}
	if len(Path(spec, running)) == 0 {
		return ""
	}
	_, has := canonical(running.ReleaseImage)
	_, target := canonical(spec.Release)
	switch owner := ownerOf(spec, hc); {
	case owner != "":
		return "its release is set by " + owner + "; change it there"
	case target != "" && has == "":
		return "it runs a release image, and not a built-in release"
	case target != "" && version.MustParseGeneric(has).GreaterThan(version.MustParseGeneric(target)):
		return "it runs " + has + ", which is newer"
	}
	return ""
}

// Decide takes one cluster a step further: through each minor, the control plane first and then its pools. Unless
// mayBegin, it only lets a step that has begun finish.
func Decide(spec *hangarv1.RolloutSpec, entry hangarv1.RolloutCluster, m Member, mayBegin bool) Step {
	hc := m.Cluster
	if why := Obstacle(spec, hc); why != "" {
		return Step{State: hangarv1.ClusterSkipped, Message: why}
	}
	running := hc.Status.Hangar.Running
	state, message := Summarize(hc)
	ours := hc.Spec.Release.Image == entry.Release
	blocked := Current(hc, v1beta1.Progressing, metav1.ConditionFalse)
	switch {
	case blocked != nil && blocked.Reason == v1beta1.ReasonBlocked && !hc.Status.Hangar.Upgrade.Underway():
		if entry.State == hangarv1.ClusterPending && entry.Release == "" {
			return Step{State: hangarv1.ClusterSkipped, Message: "it needs attention first: " + blocked.Message}
		}
		return Step{State: hangarv1.ClusterFailed, Message: blocked.Message}
	case state == "Paused" && !ours:
		return Step{State: hangarv1.ClusterSkipped, Message: "it is paused"}
	case blocked == nil || hc.Spec.Release.Image != running.ReleaseImage || hc.Status.Hangar.Upgrade.Underway():
		return Step{State: entry.State, Message: problem.OneLine(fmt.Errorf("%s", message))}
	}

	path := Path(spec, running)
	var note string
	// Pools follow a step of this rollout, and catch up with a control plane that has arrived.
	if ours || len(path) == 0 {
		var step Step
		if step, note = decidePools(spec, m); len(step.Pools) > 0 && !mayBegin && entry.State == hangarv1.ClusterPending {
			return Step{State: hangarv1.ClusterPending}
		} else if step.State != "" {
			return step
		}
	}
	switch {
	case len(path) == 0:
		return Step{State: hangarv1.ClusterUpgraded, Message: note}
	case !mayBegin:
		return Step{State: hangarv1.ClusterPending}
	}
	return Step{State: hangarv1.ClusterUpgrading, Message: "moving to " + path[0], Release: path[0]}
}

// decidePools returns the zero Step once there is nothing to wait for, with a note on any pool that it leaves.
func decidePools(spec *hangarv1.RolloutSpec, m Member) (step Step, note string) {
	var left []string
	asleep := m.Cluster.Status.Hangar.Power.State == v1beta1.PowerAsleep
	for _, pool := range m.Pools {
		owner := ownerOf(spec, &pool)
		behind := pool.Spec.Release.Image != m.Cluster.Status.Hangar.Running.ReleaseImage
		byHand := pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace &&
			(pool.Spec.Platform.Type == v1beta1.NonePlatform || !machines.PolicyOf(&pool.Spec).Roll)
		updating := PoolCondition(&pool, v1beta1.UpdatingConfig)
		switch {
		case pool.DeletionTimestamp != nil:
		case behind && owner != "":
			left = append(left, "the release of the pool "+pool.Name+" is set by "+owner)
		case behind:
			step.State, step.Pools = hangarv1.ClusterUpgrading, append(step.Pools, pool.Name)
			step.Message = "upgrading the pool " + pool.Name
		case asleep || byHand:
		case PoolError(&pool) != nil:
			return Step{State: hangarv1.ClusterFailed, Message: "pool " + pool.Name + ": " + problem.OneLine(PoolError(&pool))}, ""
		case PoolCondition(&pool, v1beta1.SupportedVersionSkew).Status != metav1.ConditionTrue,
			updating.Status != metav1.ConditionFalse:
			step.State = hangarv1.ClusterUpgrading
			step.Message = "pool " + pool.Name + ": " + cmp.Or(updating.Message, "waiting for the operator")
		}
	}
	return step, strings.Join(left, "; ")
}

// Unwell says what is wrong with an upgraded cluster that no longer serves, or is "".
func Unwell(hc *v1beta1.HostedCluster) string {
	if hc == nil || hc.DeletionTimestamp != nil {
		return ""
	}
	c := Current(hc, v1beta1.Degraded, metav1.ConditionTrue)
	if c != nil && (Current(hc, v1beta1.Available, metav1.ConditionTrue) == nil ||
		c.Reason == v1beta1.ReasonComponentFailing || c.Reason == v1beta1.ReasonWorkersUnhealthy) {
		return c.Message
	}
	return ""
}

// Tally counts a rollout's clusters, as in "3 upgraded, 1 skipped".
func Tally(clusters []hangarv1.RolloutCluster) string {
	counts := map[hangarv1.RolloutClusterState]int{}
	for _, c := range clusters {
		counts[c.State]++
	}
	var parts []string
	for _, state := range []hangarv1.RolloutClusterState{
		hangarv1.ClusterUpgraded, hangarv1.ClusterUpgrading, hangarv1.ClusterPending, hangarv1.ClusterSkipped, hangarv1.ClusterFailed,
	} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", strings.ToLower(string(state))))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no cluster matches")
}
