package lifecycle_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	. "github.com/hangar-project/hangar/test/framework"
)

// Whatever the programs, the clock and the user do, the old release is never put back on data that
// the new one has written without emulation.
func TestAnUpgradeIsAlwaysSafe(t *testing.T) {
	stages := map[v1beta1.UpgradeStage]bool{}
	first := running(t)
	Property(t, func(r *rapid.T) {
		c := new(*first)
		ask(c, newVersion)
		var committed, snapshot, failed bool
		var healthyFor time.Duration
		for range 30 {
			pause := rapid.SampledFrom([]time.Duration{time.Second, lifecycle.Settle, time.Hour}).Draw(r, "pause")
			state := rapid.SampledFrom([]v1beta1.ComponentState{
				v1beta1.ComponentReady, v1beta1.ComponentReady, v1beta1.ComponentStarting, v1beta1.ComponentFailing,
			}).Draw(r, "state")
			seen := withAPIServer(state)
			seen.Task.Done = rapid.Bool().Draw(r, "snapshot")
			c.Now = c.Now.Add(pause)
			c.Generation++ // as any other edit of the spec does
			_, shape := step(t, c, seen)

			release := shape.Release
			onTrial := release.Version == newVersion && shape.Emulate != ""
			forGood := release.Version == newVersion && shape.Emulate == ""
			switch {
			case release.Version == oldVersion && committed:
				r.Fatal("went back past the commit point")
			case release.FeatureSets["Default"] != "GatesOf"+release.Version:
				r.Fatalf("%s runs with the gates of another release: %v", release.Version, release.FeatureSets)
			case release.Version == newVersion && !snapshot:
				r.Fatal("ran the new binaries with no snapshot")
			case onTrial && (shape.Emulate != "1.33" || release.Program(v1beta1.HangarProgram).Version != oldVersion):
				r.Fatalf("a wrong trial: %+v emulating %s", release, shape.Emulate)
			case onTrial && failed:
				r.Fatal("a release that failed is tried again unasked")
			case forGood && !committed && healthyFor < lifecycle.Settle:
				r.Fatalf("committed after %s of health", healthyFor)
			}
			committed = committed || forGood
			snapshot = snapshot || seen.Task.Done
			failed = failed || onTrial && state == v1beta1.ComponentFailing
			healthyFor += pause
			if !onTrial || state != v1beta1.ComponentReady {
				healthyFor = 0
			}
			stages[c.Upgrade.Stage] = true

			if c.Running.Release.Version == oldVersion && rapid.IntRange(0, 9).Draw(r, "edit") == 0 {
				version := rapid.SampledFrom([]string{oldVersion, newVersion}).Draw(r, "version")
				ask(c, version)
				failed = failed && version == newVersion
			}
		}
	})
	if len(stages) != 6 {
		t.Errorf("reached only %v", stages)
	}
}
