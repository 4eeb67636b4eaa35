package nodepool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/internal/validation"
)

// judgeSpec reports what needs no cluster to be known.
func (p *pass) judgeSpec() {
	spec := &p.pool.Spec
	p.conditions.Ignored(validation.Pool(spec).Ignored)
	noAutoscaler := "Hangar runs no autoscaler"
	if p.platform == nil {
		p.conditions.Judge(v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, "Hangar supports the platform", validation.Pool(spec).Unsupported.Err())
		p.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonAsExpected, "Hangar does not replace machines that it did not make")
	} else if bounds := spec.AutoScaling; bounds != nil {
		noAutoscaler += fmt.Sprintf("; it only keeps the pool between %d and %d machines", bounds.Min, bounds.Max)
	}
	p.conditions.Set(v1beta1.AutoscalingEnabled, false, v1beta1.ReasonAsExpected, noAutoscaler)
}

// some joins the first few of what there is to say about nodes.
func some(findings []string) string {
	const most = 5
	if len(findings) > most {
		findings = append(findings[:most:most], fmt.Sprintf("and %d more", len(findings)-most))
	}
	return problem.OneLine(errors.New(strings.Join(findings, "\n")))
}

func (p *pass) judgeNodes(latest rollout.Report) {
	status := &p.pool.Status
	status.Replicas, status.Hangar.Nodes, status.NodesInfo = 0, int32(len(latest.Nodes)), v1beta1.NodesInfo{}
	var sick []string
	for _, node := range latest.Nodes {
		version := strings.TrimPrefix(node.KubeletVersion, "v")
		counts := &status.NodesInfo.NodeVersions
		i := slices.IndexFunc(*counts, func(v v1beta1.NodeVersion) bool { return v.KubeletVersion == node.KubeletVersion })
		if i < 0 {
			i, *counts = len(*counts), append(*counts, v1beta1.NodeVersion{KubeletVersion: node.KubeletVersion})
			if p.isPoolsKubelet(version) {
				(*counts)[i].OCPVersion = p.served.Release.Version
			}
		}
		if node.Unready == "" {
			status.Replicas++
			(*counts)[i].ReadyNodeCount++
		} else {
			sick = append(sick, node.Name+" is not Ready: "+node.Unready)
			(*counts)[i].UnreadyNodeCount++
		}
		if node.Denial != "" {
			sick = append(sick, node.Name+" was refused a serving certificate, so logs and exec may fail: "+node.Denial)
		}
	}
	if latest.Failure != "" {
		sick = append(sick, "the cluster refuses a change to its nodes: "+latest.Failure)
	}
	if len(sick) > 0 {
		p.conditions.Set(v1beta1.AllNodesHealthy, false, v1beta1.ReasonNodeNotReady, some(sick))
	} else {
		p.conditions.Fine(v1beta1.AllNodesHealthy, "every node that joined is Ready")
	}
	switch {
	case p.platform == nil:
		p.judgeArrivals(latest.Arrivals)
	case p.throughGlance():
		meta.RemoveStatusCondition(&status.Conditions, v1beta1.ReachedIgnitionEndpoint)
	case p.reached():
		p.conditions.Fine(v1beta1.ReachedIgnitionEndpoint, "a machine has fetched the configuration")
	default:
		p.conditions.Set(v1beta1.ReachedIgnitionEndpoint, false, v1beta1.ReasonIgnitionNotReached, "no machine has fetched the configuration from "+p.plane.Object.Status.IgnitionEndpoint)
	}
	p.judgeRollout(latest.Nodes)
}

func (p *pass) isPoolsKubelet(version string) bool {
	version, _, _ = strings.Cut(version, "+")
	return p.served.Release.KubernetesVersion == "" || version == p.served.Release.KubernetesVersion
}

// judgeArrivals tells a machine that never asked from one that asked and never came.
func (p *pass) judgeArrivals(arrivals []rollout.Arrival) {
	command := "hangar create ignition --nodepool " + p.pool.Name
	if p.pool.Namespace != "clusters" {
		command += " -n " + p.pool.Namespace
	}
	join := fmt.Sprintf(" -> give a machine the output of `%s`; it has to reach %s", command, p.plane.Object.Status.IgnitionEndpoint)
	if p.inUse() {
		p.conditions.Fine(v1beta1.ReachedIgnitionEndpoint, "a machine has fetched the configuration")
	} else {
		p.conditions.Set(v1beta1.ReachedIgnitionEndpoint, false, v1beta1.ReasonIgnitionNotReached, "no machine has fetched the configuration"+join)
	}
	reason, missing := v1beta1.ReasonWaitingForNodes, []string(nil)
	for _, a := range arrivals {
		finding := fmt.Sprintf("%s fetched the configuration at %s, and", cmp.Or(a.Name, "a machine"), a.Since.UTC().Format(time.RFC3339))
		if a.Denial != "" {
			reason, missing = v1beta1.ReasonJoinRefused, append(missing, finding+" was refused: "+a.Denial)
		} else {
			missing = append(missing, finding+" has not joined\n  see its kubelet's log; it has to reach "+workload.Address(p.plane.Object.Status.ControlPlaneEndpoint).String())
		}
	}
	if have, want := p.pool.Status.Hangar.Nodes, p.pool.Spec.Expected(); !p.inUse() && want > 0 {
		reason, missing = v1beta1.ReasonIgnitionNotReached, []string{fmt.Sprintf("none of %d machines has fetched the configuration%s", want, join)}
	} else if int(have)+len(arrivals) < int(want) {
		missing = append(missing, fmt.Sprintf("%d of %d machines have joined%s", have, want, join))
	}
	if len(missing) > 0 {
		p.conditions.Set(v1beta1.AllMachinesReady, false, reason, some(missing))
	} else {
		p.conditions.Fine(v1beta1.AllMachinesReady, "no machine is awaited")
	}
}

func (p *pass) judgeRollout(nodes []rollout.Node) {
	status, reason := &p.pool.Status, v1beta1.ReasonUpdating
	status.Hangar.UpdatedNodes = 0
	var news []string
	var outdated, otherKubelet bool
	for _, node := range nodes {
		if node.Hash == status.Hangar.ConfigHash && node.Updating == "" {
			status.Hangar.UpdatedNodes++
			continue
		}
		outdated = outdated || node.Hash != ""
		otherKubelet = otherKubelet || !p.isPoolsKubelet(strings.TrimPrefix(node.KubeletVersion, "v"))
		if node.Failure != "" {
			reason, news = v1beta1.ReasonUpdateFailed, append(news, fmt.Sprintf("%s stays cordoned, and keeps trying: %.1000s", node.Name, node.Failure))
		} else if node.Updating != "" {
			news = append(news, node.Name+" "+node.Updating)
		}
	}
	switch {
	case p.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace && p.platform != nil:
		news = append(news, p.howReplaced())
	case p.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace:
		news = []string{"the upgradeType is Replace, and the machines are yours\n  drain each, run `hangar leave` there, and join it again"}
	case p.paused:
		news = []string{"the pool is paused"}
	case len(news) == 0 && status.Replicas < status.Hangar.Nodes:
		news = []string{"nodes that are not Ready use up maxUnavailable\n  mend or delete them"}
	}
	message := some(append([]string{fmt.Sprintf("%d of %d nodes are updated", status.Hangar.UpdatedNodes, len(nodes))}, news...))
	for kind, holds := range map[string]bool{v1beta1.UpdatingConfig: outdated, v1beta1.UpdatingVersion: outdated && otherKubelet} {
		if holds {
			p.conditions.Set(kind, true, reason, message)
		} else {
			p.conditions.Set(kind, false, v1beta1.ReasonAsExpected, "no node is behind")
		}
	}
	if !outdated && p.serving {
		status.Version = p.served.Release.Version
	}
}

// judgeReady sums the pool up with the first thing that is wrong.
func (p *pass) judgeReady(err error) {
	list := p.pool.Status.Conditions
	defer func() {
		slices.SortFunc(p.pool.Status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) })
	}()
	waiting, isWaiting := errors.AsType[*report.Waiting](err)
	platformIsWrong := meta.IsStatusConditionFalse(list, v1beta1.ValidPlatformConfig) && p.pool.DeletionTimestamp == nil
	if isWaiting && !platformIsWrong {
		p.conditions.Set(v1beta1.Ready, false, waiting.Reason, waiting.Message)
		return
	} else if err != nil && !isWaiting {
		p.conditions.Set(v1beta1.Ready, false, v1beta1.ReasonReconciliationError, problem.OneLine(err))
		return
	}
	kinds := []string{v1beta1.ValidPlatformConfig, v1beta1.ValidReleaseImage, v1beta1.ValidArchPlatform, v1beta1.SupportedVersionSkew, v1beta1.ValidMachineConfig, v1beta1.ValidGeneratedPayload, v1beta1.AllNodesHealthy}
	// A machine too many that never came takes nothing from a pool that has its nodes.
	if c := meta.FindStatusCondition(list, v1beta1.AllMachinesReady); p.platform != nil && c != nil && c.Reason != v1beta1.ReasonProvisioning {
		kinds = slices.Insert(kinds, len(kinds)-1, v1beta1.AllMachinesReady)
	} else if p.pool.Status.Replicas < max(p.pool.Spec.Expected(), *cmp.Or(p.pool.Status.Hangar.Size, new(int32))) {
		kinds = append(kinds, v1beta1.AllMachinesReady)
	}
	for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		for _, kind := range kinds {
			if c := meta.FindStatusCondition(list, kind); c != nil && c.Status == status {
				p.conditions.Set(v1beta1.Ready, false, c.Reason, c.Message)
				return
			}
		}
	}
	if c := meta.FindStatusCondition(list, v1beta1.UpdatingConfig); c == nil || c.ObservedGeneration != p.pool.Generation {
		p.conditions.Set(v1beta1.Ready, false, v1beta1.ReasonStatusUnknown, "waiting for the cluster's API server")
	} else if c.Reason == v1beta1.ReasonUpdateFailed {
		p.conditions.Set(v1beta1.Ready, false, c.Reason, c.Message)
	} else if c.Status == metav1.ConditionTrue {
		p.conditions.Fine(v1beta1.Ready, c.Message)
	} else if c := meta.FindStatusCondition(list, v1beta1.UpdatingPlatformMachineTemplate); c != nil && c.Status == metav1.ConditionTrue {
		p.conditions.Fine(v1beta1.Ready, c.Message)
	} else {
		p.conditions.Fine(v1beta1.Ready, fmt.Sprintf("Ready nodes: %d", p.pool.Status.Replicas))
	}
}
