package validation_test

import (
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

func releaseWith(components ...string) v1beta1.PinnedRelease {
	pinned := v1beta1.PinnedRelease{Image: "example.com/release:1", KubernetesVersion: "1.34.3"}
	for _, name := range components {
		pinned.Programs = append(pinned.Programs, v1beta1.Program{Name: name})
	}
	return pinned
}

var (
	kubernetes   = releaseWith()
	openShift    = releaseWith(v1beta1.OpenShiftAPIServer, v1beta1.OAuthServer)
	withoutOAuth = releaseWith(v1beta1.OpenShiftAPIServer)
)

func TestWhatIsIgnoredDependsOnTheDistributionAndTheRuntime(t *testing.T) {
	const oauth = "configuration: {oauth: {tokenConfig: {accessTokenMaxAgeSeconds: 60}}}"
	for name, tc := range map[string]struct {
		spec    string
		release v1beta1.PinnedRelease
		can     runtime.Capabilities
		ignored bool
	}{
		"Kubernetes has no ingress config": {
			spec: "configuration: {ingress: {domain: a.example}}", release: kubernetes, ignored: true,
		},
		"OpenShift has":                  {spec: "configuration: {ingress: {domain: a.example}}", release: openShift},
		"OAuth settings need the server": {spec: oauth, release: withoutOAuth, ignored: true},
		"and count with it":              {spec: oauth, release: openShift},
		"one replica is not highly available": {
			spec:    "controllerAvailabilityPolicy: HighlyAvailable",
			can:     runtime.Capabilities{MaxReplicas: 1, Scheduling: true},
			ignored: true,
		},
		"three are": {
			spec: "controllerAvailabilityPolicy: HighlyAvailable", can: runtime.Capabilities{MaxReplicas: 3},
		},
		"a node selector needs a scheduler": {
			spec: "nodeSelector: {a: b}", can: runtime.Capabilities{MaxReplicas: 3}, ignored: true,
		},
		"and counts with one": {spec: "nodeSelector: {a: b}", can: runtime.Capabilities{Scheduling: true}},
	} {
		t.Run(name, func(t *testing.T) {
			env := validation.Environment{Platforms: supported.Platforms()}
			env.Runtime = tc.can
			if got := validation.Cluster(cluster(t, tc.spec), tc.release, env).Ignored; tc.ignored != (len(got) > 0) {
				t.Errorf("ignored: %q", got)
			}
		})
	}
}

func TestOnlyADistributionThatActsOnAFieldValidatesIt(t *testing.T) {
	hc := cluster(t, "configuration: {ingress: {domain: Not_A_Name}}")
	Check(t, validation.Cluster(hc, kubernetes, validation.Environment{}).ForRelease.Err())
	ErrorContains(t, validation.Cluster(hc, openShift, validation.Environment{}).ForRelease.Err(),
		"spec.configuration.ingress.domain")
}

func TestAnUpgradeKeepsTheControlPlanesComponents(t *testing.T) {
	releases := []v1beta1.PinnedRelease{kubernetes, openShift, withoutOAuth}
	for i, from := range releases {
		for j, to := range releases {
			if found := validation.Upgrade(cluster(t, ""), nil, from, to); (i == j) != (len(found) == 0) {
				t.Errorf("from %v to %v: got %v", from.Programs, to.Programs, found)
			}
		}
	}
}

func TestWhichWorkersCanJoin(t *testing.T) {
	for name, tc := range map[string]struct {
		workers      v1beta1.WorkerRelease
		controlPlane v1beta1.PinnedRelease
		want         string
	}{
		"upstream's kubelet joins OpenShift": {v1beta1.WorkerRelease{KubernetesVersion: "1.34.0"}, openShift, ""},
		"OpenShift's needs OpenShift":        {v1beta1.WorkerRelease{OpenShift: true}, kubernetes, "the cluster's is not"},
		"three minors behind":                {v1beta1.WorkerRelease{KubernetesVersion: "1.31.0"}, kubernetes, ""},
		"four minors behind":                 {v1beta1.WorkerRelease{KubernetesVersion: "1.30.9"}, kubernetes, "1.31 or newer"},
		"one minor ahead": {
			v1beta1.WorkerRelease{KubernetesVersion: "1.35.0"}, kubernetes, "upgrade the cluster first",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := validation.WorkerRelease(tc.workers, tc.controlPlane)
			if tc.want == "" {
				Check(t, err)
			} else {
				ErrorContains(t, err, tc.want)
			}
		})
	}
}
