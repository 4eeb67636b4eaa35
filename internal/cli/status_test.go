package cli

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
)

func TestAClustersStateInAWord(t *testing.T) {
	for name, tc := range map[string]struct {
		isTrue         []string
		state, message string
	}{
		"it serves":                          {[]string{v1beta1.Available}, "Available", ""},
		"it serves, and something is wrong":  {[]string{v1beta1.Available, v1beta1.Degraded}, "Degraded", "why Degraded"},
		"a rollout does not hide a fault":    {[]string{v1beta1.Available, v1beta1.Progressing, v1beta1.Degraded}, "Degraded", "why Degraded"},
		"it is down, and something is wrong": {[]string{v1beta1.Degraded}, "Failed", "why Degraded"},
		"it starts":                          {[]string{v1beta1.Progressing}, "Progressing", "why Progressing"},
	} {
		t.Run(name, func(t *testing.T) {
			hc := &v1beta1.HostedCluster{}
			for _, kind := range tc.isTrue {
				hc.Status.Conditions = append(hc.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Message: "why " + kind})
			}
			if state, message := fleet.Summarize(hc); state != tc.state || message != tc.message {
				t.Errorf("got %s: %q, want %s: %q", state, message, tc.state, tc.message)
			}
		})
	}
}
