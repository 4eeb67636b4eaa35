package nodepool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// reportSpec reports what needs no cluster to be known.
func (s *scope) reportSpec() {
	spec := &s.pool.Spec
	s.conditions.Ignored(s.problems.Ignored)
	if s.provisioner == nil {
		s.conditions.Evaluate(v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, "Hangar supports the platform",
			s.problems.Unsupported.Err())
		s.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonAsExpected,
			"Hangar does not replace machines that it did not make")
		s.conditions.Set(v1beta1.AutoscalingEnabled, false, v1beta1.ReasonAsExpected, "Hangar does not scale machines that it did not make")
	} else if spec.AutoScaling == nil {
		s.conditions.Set(v1beta1.AutoscalingEnabled, false, v1beta1.ReasonAsExpected, "the pool has no autoScaling")
	}
}

// summarize joins the first few findings.
func summarize(findings []string) string {
	const most = 5
	if len(findings) > most {
		findings = append(findings[:most:most], fmt.Sprintf("and %d more", len(findings)-most))
	}
	return problem.OneLine(errors.New(strings.Join(findings, "\n")))
}

// reportReady sums the pool up. err is what ended the reconcile.
func (s *scope) reportReady(err error) {
	if wrong := s.firstProblem(err); wrong.Reason != "" {
		s.conditions.Set(v1beta1.Ready, false, wrong.Reason, wrong.Message)
	} else {
		s.conditions.MarkTrue(v1beta1.Ready, s.readyMessage())
	}
	slices.SortFunc(s.pool.Status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) })
}

func (s *scope) firstProblem(err error) report.Verdict {
	list := s.pool.Status.Conditions
	waiting, isWaiting := errors.AsType[*report.Waiting](err)
	platformIsWrong := meta.IsStatusConditionFalse(list, v1beta1.ValidPlatformConfig) && s.pool.DeletionTimestamp == nil
	if isWaiting && !platformIsWrong {
		return report.Verdict{Reason: waiting.Reason, Message: waiting.Message}
	}
	if err != nil && !isWaiting {
		return report.Verdict{Reason: v1beta1.ReasonReconciliationError, Message: problem.OneLine(err)}
	}
	for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		for _, kind := range s.requiredConditions() {
			if c := meta.FindStatusCondition(list, kind); c != nil && c.Status == status {
				return report.Verdict{Reason: c.Reason, Message: c.Message}
			}
		}
	}
	updating := meta.FindStatusCondition(list, v1beta1.UpdatingConfig)
	if updating == nil || updating.ObservedGeneration != s.pool.Generation {
		return report.Verdict{Reason: v1beta1.ReasonStatusUnknown, Message: "waiting for the cluster's API server"}
	}
	if updating.Reason == v1beta1.ReasonUpdateFailed {
		return report.Verdict{Reason: updating.Reason, Message: updating.Message}
	}
	return report.Verdict{}
}

// requiredConditions have to be true for a pool to be Ready. Causes come before their effects.
func (s *scope) requiredConditions() []string {
	kinds := []string{
		v1beta1.ValidPlatformConfig, v1beta1.ValidReleaseImage, v1beta1.ValidArchPlatform,
		v1beta1.SupportedVersionSkew, v1beta1.ValidMachineConfig, v1beta1.ValidGeneratedPayload,
	}
	machinesReady := meta.FindStatusCondition(s.pool.Status.Conditions, v1beta1.AllMachinesReady)
	if s.provisioner != nil && machinesReady != nil && machinesReady.Reason != v1beta1.ReasonProvisioning {
		return append(kinds, v1beta1.AllMachinesReady, v1beta1.AllNodesHealthy)
	}
	wanted := s.pool.Spec.Expected()
	if size := s.pool.Status.Hangar.Size; size != nil {
		wanted = max(wanted, *size)
	}
	// A machine too many that never came takes nothing from a pool that has its nodes.
	if s.pool.Status.Replicas >= wanted {
		return append(kinds, v1beta1.AllNodesHealthy)
	}
	return append(kinds, v1beta1.AllNodesHealthy, v1beta1.AllMachinesReady)
}

func (s *scope) readyMessage() string {
	for _, kind := range []string{v1beta1.UpdatingConfig, v1beta1.UpdatingPlatformMachineTemplate} {
		if c := meta.FindStatusCondition(s.pool.Status.Conditions, kind); c != nil && c.Status == metav1.ConditionTrue {
			return c.Message
		}
	}
	return fmt.Sprintf("Ready nodes: %d", s.pool.Status.Replicas)
}
