package nodepool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func (s *scope) reportNodes(latest rollout.Report) {
	s.countNodes(latest.Nodes)
	s.reportHealth(latest)
	s.reportReached()
	if s.provisioner == nil {
		s.reportArrivals(latest.Arrivals)
	}
	s.reportRollout(latest.Nodes)
}

func (s *scope) countNodes(nodes []rollout.Node) {
	var versions []v1beta1.NodeVersion
	var ready int32
	for _, node := range nodes {
		i := slices.IndexFunc(versions, func(v v1beta1.NodeVersion) bool { return v.KubeletVersion == node.KubeletVersion })
		if i < 0 {
			i = len(versions)
			versions = append(versions, v1beta1.NodeVersion{KubeletVersion: node.KubeletVersion})
		}
		if s.hasPoolsKubelet(node) {
			versions[i].OCPVersion = s.served.Release.Version
		}
		if node.Unready == "" {
			ready++
			versions[i].ReadyNodeCount++
		} else {
			versions[i].UnreadyNodeCount++
		}
	}
	status := &s.pool.Status
	status.Replicas = ready
	status.Hangar.Nodes = int32(len(nodes))
	status.NodesInfo.NodeVersions = versions
}

func (s *scope) hasPoolsKubelet(node rollout.Node) bool {
	version, _, _ := strings.Cut(strings.TrimPrefix(node.KubeletVersion, "v"), "+")
	return s.served.Release.KubernetesVersion == "" || version == s.served.Release.KubernetesVersion
}

func (s *scope) reportHealth(latest rollout.Report) {
	var unhealthy []string
	for _, node := range latest.Nodes {
		if node.Unready != "" {
			unhealthy = append(unhealthy, node.Name+" is not Ready: "+node.Unready)
		}
		if node.Denial != "" {
			unhealthy = append(unhealthy,
				node.Name+" was refused a serving certificate, so logs and exec may fail: "+node.Denial)
		}
	}
	if latest.Failure != "" {
		unhealthy = append(unhealthy, "the cluster refuses a change to its nodes: "+latest.Failure)
	}
	if len(unhealthy) > 0 {
		s.conditions.Set(v1beta1.AllNodesHealthy, false, v1beta1.ReasonNodeNotReady, summarize(unhealthy))
		return
	}
	s.conditions.MarkTrue(v1beta1.AllNodesHealthy, "every node that joined is Ready")
}

func (s *scope) reportReached() {
	const kind, notReached = v1beta1.ReachedIgnitionEndpoint, "no machine has fetched the configuration"
	switch {
	case s.standalone():
		meta.RemoveStatusCondition(&s.pool.Status.Conditions, kind)
	case s.reached(), s.provisioner == nil && s.inUse():
		s.conditions.MarkTrue(kind, "a machine has fetched the configuration")
	case s.provisioner == nil:
		s.conditions.Set(kind, false, v1beta1.ReasonIgnitionNotReached, notReached+s.howToJoin())
	default:
		s.conditions.Set(kind, false, v1beta1.ReasonIgnitionNotReached,
			notReached+" from "+s.plane.Object.Status.IgnitionEndpoint)
	}
}

func (s *scope) howToJoin() string {
	command := "hangar create ignition --nodepool " + s.pool.Name
	if s.pool.Namespace != "clusters" {
		command += " -n " + s.pool.Namespace
	}
	return fmt.Sprintf(" -> give a machine the output of `%s`; it has to reach %s",
		command, s.plane.Object.Status.IgnitionEndpoint)
}

// reportArrivals is for the user's own machines. It tells one that never asked from one that asked and never came.
func (s *scope) reportArrivals(arrivals []rollout.Arrival) {
	reason := v1beta1.ReasonWaitingForNodes
	api := workload.Address(s.plane.Object.Status.ControlPlaneEndpoint)
	var missing []string
	for _, a := range arrivals {
		fetched := fmt.Sprintf("%s fetched the configuration at %s",
			cmp.Or(a.Name, "a machine"), a.Since.UTC().Format(time.RFC3339))
		if a.Denial != "" {
			reason = v1beta1.ReasonJoinRefused
			missing = append(missing, fetched+", and was refused: "+a.Denial)
		} else {
			missing = append(missing, fetched+", and has not joined\n  see its kubelet's log; it has to reach "+api.String())
		}
	}
	have := int(s.pool.Status.Hangar.Nodes)
	want := int(s.pool.Spec.Expected())
	if !s.inUse() && want > 0 {
		reason = v1beta1.ReasonIgnitionNotReached
		missing = []string{fmt.Sprintf("none of %d machines has fetched the configuration%s", want, s.howToJoin())}
	} else if have+len(arrivals) < want {
		missing = append(missing, fmt.Sprintf("%d of %d machines have joined%s", have, want, s.howToJoin()))
	}
	if len(missing) > 0 {
		s.conditions.Set(v1beta1.AllMachinesReady, false, reason, summarize(missing))
		return
	}
	s.conditions.MarkTrue(v1beta1.AllMachinesReady, "no machine is awaited")
}

func (s *scope) reportRollout(nodes []rollout.Node) {
	status, reason := &s.pool.Status, v1beta1.ReasonUpdating
	status.Hangar.UpdatedNodes = 0
	var progress []string
	var outdated, otherKubelet bool
	for _, node := range nodes {
		if node.Hash == status.Hangar.ConfigHash && node.Updating == "" {
			status.Hangar.UpdatedNodes++
			continue
		}
		outdated = outdated || node.Hash != ""
		otherKubelet = otherKubelet || !s.hasPoolsKubelet(node)
		if node.Failure != "" {
			reason = v1beta1.ReasonUpdateFailed
			progress = append(progress, fmt.Sprintf("%s stays cordoned, and keeps trying: %.1000s", node.Name, node.Failure))
		} else if node.Updating != "" {
			progress = append(progress, node.Name+" "+node.Updating)
		}
	}
	replaces := s.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace
	switch {
	case replaces && s.provisioner != nil:
		progress = append(progress, s.howReplaced())
	case replaces:
		progress = []string{
			"the upgradeType is Replace, and the machines are yours\n  drain each, run `hangar leave` there, and join it again",
		}
	case s.paused:
		progress = []string{"the pool is paused"}
	case len(progress) == 0 && status.Replicas < status.Hangar.Nodes:
		progress = []string{"nodes that are not Ready use up maxUnavailable\n  repair or delete them"}
	}
	message := summarize(slices.Insert(progress, 0,
		fmt.Sprintf("%d of %d nodes are updated", status.Hangar.UpdatedNodes, len(nodes))))
	s.reportUpdating(v1beta1.UpdatingConfig, outdated, reason, message)
	s.reportUpdating(v1beta1.UpdatingVersion, outdated && otherKubelet, reason, message)
	if !outdated && s.serving {
		status.Version = s.served.Release.Version
	}
}

func (s *scope) reportUpdating(kind string, updating bool, reason, message string) {
	if !updating {
		reason, message = v1beta1.ReasonAsExpected, "no node is behind"
	}
	s.conditions.Set(kind, updating, reason, message)
}
