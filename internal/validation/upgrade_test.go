package validation_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestWhichUpgradesAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		to, pool, force string
		objects         bool
		want            []string
	}{
		"the next minor is fine":                    {to: "1.34.0", pool: "1.31.0"},
		"a patch goes either way, whoever objects":  {to: "1.33.0", objects: true},
		"a minor downgrade, even when forced":       {to: "1.32.9", force: "next", want: []string{"cannot go back"}},
		"a skipped minor":                           {to: "1.35.0", want: []string{"upgrade to 1.34 first"}},
		"a pool that would be four minors behind":   {to: "1.34.0", pool: "1.30.0", want: []string{"NodePool old"}},
		"a cluster that objects":                    {to: "1.34.0", objects: true, want: []string{"not upgradeable: busy"}},
		"force waives the precautions":              {to: "1.35.0", pool: "1.30.0", objects: true, force: "next"},
		"force for another release waives nothing":  {to: "1.34.0", objects: true, force: "other", want: []string{"not upgradeable", "another release"}},
		"an old force annotation is not in the way": {to: "1.34.0", force: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			hc, pool := cluster(t, "release: {image: next}"), v1beta1.NodePool{}
			pool.Name, pool.Spec.Replicas, pool.Status.Hangar.KubernetesVersion = "old", new(int32(1)), tc.pool
			if tc.force != "" {
				hc.Annotations = map[string]string{v1beta1.ForceUpgradeAnnotation: tc.force}
			}
			if tc.objects {
				hc.Status.Conditions = []metav1.Condition{{Type: v1beta1.ClusterVersionUpgradeable, Status: metav1.ConditionFalse, Message: "busy"}}
			}
			found := validation.Upgrade(hc, []v1beta1.NodePool{pool}, v1beta1.PinnedRelease{KubernetesVersion: "1.33.4"}, v1beta1.PinnedRelease{KubernetesVersion: tc.to})
			if Contains(t, found.Error(), tc.want...); len(found) != len(tc.want) {
				t.Errorf("got %v", found)
			}
		})
	}
}
