package hostedcluster_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestARefusedUpgradeRestartsNothing(t *testing.T) {
	env := controllertest.New(t)
	for _, tc := range []struct {
		name, from, to string
		prepare        func(*testing.T, controllertest.Cluster)
		cause          []string
	}{
		{name: "skips-a-minor", from: OldestKubernetes, to: Kubernetes, cause: []string{"upgrade to 1.33 first"}},
		{name: "goes-back", from: OlderKubernetes, to: OldestKubernetes, cause: []string{"cannot go back"}},
		{
			name: "is-not-upgradeable", from: OlderKubernetes, to: Kubernetes, cause: []string{"not upgradeable", "overrides"},
			prepare: func(t *testing.T, c controllertest.Cluster) {
				env.Guest.SetPayloadConditions(c.ID(t), metav1.Condition{
					Type:    v1beta1.ClusterVersionUpgradeable,
					Status:  metav1.ConditionFalse,
					Reason:  "NotUpgradeable",
					Message: "it has overrides",
				})
				c.Await(t, v1beta1.ClusterVersionUpgradeable, controllertest.False)
			},
		},
		{
			name: "has-a-locked-gate", from: OlderKubernetes, to: Kubernetes,
			cause: []string{"spec.hangar.featureGates[JobPodReplacementPolicy]", "locked to true"},
			prepare: func(t *testing.T, c controllertest.Cluster) {
				env.Runtime.FailTask(c.ID(t), "JobPodReplacementPolicy is locked to true", fake.Version(Kubernetes), fake.Flag("feature-gates"))
				c.Patch(t, "{hangar: {featureGates: {JobPodReplacementPolicy: false}}}")
				c.Ready(t)
			},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := env.ReadyCluster(t, tc.name, "release: {image: '"+controllertest.Builtin(tc.from)+"'}")
			if tc.prepare != nil {
				tc.prepare(t, c)
			}
			restarts := c.Restarts(t)
			c.Patch(t, "{release: {image: '"+controllertest.Builtin(tc.to)+"'}}")
			c.Await(t, v1beta1.ValidReleaseImage, controllertest.False, append(tc.cause, v1beta1.ReasonUpgradeRefused)...)
			c.Await(t, v1beta1.Degraded, controllertest.True, tc.cause...)
			c.Await(t, v1beta1.Available, controllertest.True)
			if restarted := restarts(); len(restarted) > 0 {
				t.Errorf("%q restarted", restarted)
			}
		})
	}
}
