package lifecycle_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	. "github.com/hangar-project/hangar/test/framework"
)

func want(hcp *v1beta1.HostedControlPlane, version string) {
	hcp.Generation++
	hcp.Spec.ReleaseImage = "builtin:" + version
	hcp.Spec.Hangar.Release = v1beta1.PinnedRelease{Version: version, KubernetesVersion: version, Programs: []v1beta1.Program{{Name: v1beta1.HangarProgram, Version: version}}}
	hcp.Spec.Hangar.Release.FeatureSets = map[string]string{"Default": "GatesOf" + version}
}

// Whatever the programs, the clock and the user do, the old release is never put back on data that
// the new one has written without emulation.
func TestAnUpgradeIsAlwaysSafe(t *testing.T) {
	const old, next = "1.33.0", "1.34.0"
	seen := map[v1beta1.UpgradeStage]bool{}
	Property(t, func(r *rapid.T) {
		hcp, now := &v1beta1.HostedControlPlane{}, time.Unix(0, 0)
		want(hcp, old)
		lifecycle.Advance(hcp, lifecycle.Facts{Now: now})
		hcp.Status.Initialized = true
		want(hcp, next)
		var committed, snapshot bool
		var failedAt int64
		var healthyFor time.Duration
		for range 30 {
			release, emulate := lifecycle.Release(hcp)
			onTrial := release.Version == next && emulate != ""
			switch {
			case release.Version == old && committed:
				r.Fatal("went back past the commit point")
			case release.FeatureSets["Default"] != "GatesOf"+release.Version:
				r.Fatalf("%s runs with the gates of another release: %v", release.Version, release.FeatureSets)
			case release.Version == next && !snapshot:
				r.Fatal("ran the new programs with no snapshot")
			case onTrial && (emulate != "1.33" || release.Program(v1beta1.HangarProgram).Version != old || failedAt == hcp.Generation):
				r.Fatalf("a wrong trial: %+v emulating %s", release, emulate)
			case release.Version == next && emulate == "" && !committed && healthyFor < lifecycle.Settle:
				r.Fatalf("committed after %s of health", healthyFor)
			}
			committed = committed || release.Version == next && emulate == ""

			step := rapid.SampledFrom([]time.Duration{time.Second, lifecycle.Settle, time.Hour}).Draw(r, "step")
			state := rapid.SampledFrom([]v1beta1.ComponentState{v1beta1.ComponentReady, v1beta1.ComponentReady, v1beta1.ComponentStarting, v1beta1.ComponentFailing}).Draw(r, "state")
			facts := lifecycle.Facts{Now: now.Add(step), Components: []v1beta1.ComponentStatus{{State: state}}, SnapshotTaken: rapid.Bool().Draw(r, "snapshot")}
			if now, healthyFor = facts.Now, healthyFor+step; !onTrial || state != v1beta1.ComponentReady {
				healthyFor = 0
			}
			if snapshot = snapshot || facts.SnapshotTaken; onTrial && state == v1beta1.ComponentFailing {
				failedAt = hcp.Generation
			}
			lifecycle.Advance(hcp, facts)
			seen[hcp.Status.Hangar.Upgrade.Stage] = true
			if hcp.Status.Hangar.Running.Release.Version == old && rapid.IntRange(0, 9).Draw(r, "edit") == 0 {
				want(hcp, rapid.SampledFrom([]string{old, next}).Draw(r, "version"))
			}
		}
	})
	if len(seen) != 6 {
		t.Errorf("reached only %v", seen)
	}
}
