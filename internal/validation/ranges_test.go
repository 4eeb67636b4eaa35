package validation_test

import (
	"fmt"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestRangesThatAReleaseCannotUse(t *testing.T) {
	services := func(cidr string) string { return "networking: {serviceNetwork: [{cidr: '" + cidr + "'}]}" }
	const noBitmap, bitmap = ", hangar: {featureGates: {DisableAllocatorDualWrite: true}}", ", hangar: {featureGates: {DisableAllocatorDualWrite: false}}"
	for name, tc := range map[string]struct {
		version, spec string
		hasRun        bool
		want          string
	}{
		"1.32 takes a /108":               {"1.32.3", services("fd02::/108"), false, ""},
		"1.32 takes no /11":               {"1.32.3", services("10.0.0.0/11"), false, "choose a /12"},
		"1.32 needs both gates":           {"1.32.3", services("fd02::/96") + noBitmap, false, "choose a /108"},
		"1.33 takes no /64":               {"1.33.4", services("fd02::/64"), false, "serviceNetwork[0]: the API server of Kubernetes 1.33.4"},
		"1.33 takes more with its gate":   {"1.33.4", services("fd02::/96") + noBitmap, false, ""},
		"1.34 takes a /65":                {"1.34.3", services("fd02::/65"), false, ""},
		"1.34 strays from a /64":          {"1.34.3", services("fd02::/64"), false, "such as fd02::/112"},
		"a cluster keeps its /64":         {"1.34.3", services("fd02::/64"), true, ""},
		"a gate that a range needs stays": {"1.34.3", services("fd02::/96") + bitmap, true, "keep the gates"},
		"1.35 takes a /64":                {"1.35.0", services("fd02::/64"), false, ""},
		"room for one node":               {"1.34.3", "networking: {clusterNetwork: [{cidr: 10.0.0.0/24}]}", false, "only one node"},
		"one node on purpose":             {"1.34.3", "networking: {clusterNetwork: [{cidr: 10.0.0.0/24, hostPrefix: 24}]}", false, ""},
		"a cluster keeps its one node":    {"1.34.3", "networking: {clusterNetwork: [{cidr: 10.0.0.0/24}]}", true, ""},
		"a CNI that divides it itself":    {"1.34.3", "networking: {networkType: Calico, clusterNetwork: [{cidr: 10.0.0.0/24}]}", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			// A built-in release need not have been read.
			hc := cluster(t, fmt.Sprintf("release: {image: 'builtin:%s'}, %s", tc.version, tc.spec))
			if tc.hasRun {
				hc.Status.Hangar.Running = &v1beta1.RunningRelease{}
			}
			if err := validate(hc).ForRelease.Err(); tc.want == "" {
				Check(t, err)
			} else {
				ErrorContains(t, err, tc.want)
			}
		})
	}
}
