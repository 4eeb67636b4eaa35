package payload

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// maxOperators is more than any release has. A tenant can add its own.
const maxOperators = 50

// askOperators finds the operators that are not Available, and the cluster's reasons not to move to the next minor.
func (s *session) askOperators(ctx context.Context, result *outcome) (err error) {
	if slices.ContainsFunc(result.version.Spec.Overrides, func(o manifests.Override) bool { return o.Unmanaged }) {
		result.objections = append(result.objections, "the ClusterVersion's overrides leave objects unmanaged")
	}
	if !s.hasOperators {
		return nil
	}
	unacknowledged, err := s.unacknowledgedGates(ctx)
	if err != nil {
		return err
	}
	result.objections = append(result.objections, unacknowledged...)
	operators, err := s.cluster.Dynamic.Resource(clusterOperators()).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, operator := range operators.Items {
		live := observe(&operator)
		if live.isNot("Upgradeable") {
			result.objections = append(result.objections, "the operator "+operator.GetName()+" objects"+live.says("Upgradeable"))
		}
		if !live.is("Available") && len(result.operators) < maxOperators {
			result.operators = append(result.operators, describeOperator(operator.GetName(), live))
		}
	}
	_, err = s.applier.watch(clusterOperators())
	return err
}

func describeOperator(name string, live *observed) v1beta1.OperatorStatus {
	reported := len(live.status.Conditions) > 0
	status := v1beta1.OperatorStatus{Name: name, Message: "it has not reported yet", Fix: openshift.OperatorFix(name, reported)}
	if reported {
		status.Message = "it gives no reason"
	}
	// Some say why only where they say that they are Degraded, or Progressing.
	for _, kind := range []string{"Progressing", "Degraded", "Available"} {
		c := meta.FindStatusCondition(live.status.Conditions, kind)
		if c != nil && c.Message != "" && (kind == "Available" || c.Status == metav1.ConditionTrue) {
			status.Message = fmt.Sprintf("%.300s", printable(c.Message))
		}
	}
	return status
}

// printable makes one line of a tenant's text, which then cannot steer a terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }), " ")
}

var adminGate = regexp.MustCompile(`^ack-(\d+\.\d+)-[^-]`)

// unacknowledgedGates has the text of each gate of the cluster's minor that its administrator has not acknowledged.
func (s *session) unacknowledgedGates(ctx context.Context) (found []string, _ error) {
	history := s.report.Version.History
	completed := slices.IndexFunc(history, func(h v1beta1.UpdateHistory) bool { return h.State == v1beta1.CompletedUpdate })
	if completed < 0 {
		completed = len(history) - 1
	}
	gates, err := s.readData(ctx, "openshift-config-managed", "admin-gates")
	if len(gates) == 0 {
		return nil, err
	}
	acks, err := s.readData(ctx, "openshift-config", "admin-acks")
	for _, key := range slices.Sorted(maps.Keys(gates)) {
		gate := adminGate.FindStringSubmatch(key)
		if gate != nil && strings.HasPrefix(history[completed].Version, gate[1]+".") && acks[key] != "true" {
			found = append(found, fmt.Sprintf(`%.600s To acknowledge that, set %s to "true" in the ConfigMap openshift-config/admin-acks`,
				strings.TrimSpace(gates[key]), key))
		}
	}
	return found, err
}

func (s *session) readData(ctx context.Context, namespace, name string) (map[string]string, error) {
	live, err := s.read(ctx, manifests.ID{Kind: "ConfigMap", Namespace: namespace, Name: name})
	if live == nil {
		return nil, err
	}
	data, _, err := unstructured.NestedStringMap(live.Object, "data")
	return data, err
}
