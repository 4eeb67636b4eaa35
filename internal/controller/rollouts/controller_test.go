package rollouts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	"github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { Main(m) }

// clusters are named a, b and so on.
func clusters(t *testing.T, env *Env, versions ...string) (all []Cluster) {
	for i, version := range versions {
		all = append(all, env.Cluster(t, string(rune('a'+i)), "release: {image: '"+Builtin(version)+"'}"))
	}
	for _, c := range all {
		c.Ready(t)
	}
	return all
}

func rollOut(t *testing.T, env *Env, spec string) Handle {
	return env.CreateYAML(t, fmt.Sprintf(`{apiVersion: hangar.dev/v1alpha1, kind: Rollout, metadata: {name: r}, spec: {
  selector: {}, release: '%s', via: {'1.33': '%s'}, overrideManagers: [test], %s}}`,
		Builtin(Kubernetes), Builtin(OlderKubernetes), spec))
}

// await moves the clock on in small steps, until the phase, the message and each cluster's state have some words.
func await(t *testing.T, h Handle, words ...string) {
	t.Helper()
	Eventually(t, func() error {
		var r hangarv1.Rollout
		h.Read(t, &r)
		text := fmt.Sprint(r.Status.Phase, " ", r.Status.Message)
		for _, c := range r.Status.Clusters {
			text += fmt.Sprintf("\n%s %s %s", c.Name, c.State, c.Message)
		}
		for _, word := range words {
			if !strings.Contains(text, word) || r.Status.ObservedGeneration != r.Generation {
				h.Env.Jump(t, 5*time.Second)
				return fmt.Errorf("%q is not in: %s", word, text)
			}
		}
		return nil
	})
}

func requireReleases(t *testing.T, all []Cluster, versions ...string) {
	t.Helper()
	for i, c := range all {
		if hc := c.Get(t); hc.Spec.Release.Image != Builtin(versions[i]) || hc.Status.Hangar.Running.ReleaseImage != Builtin(versions[i]) {
			t.Errorf("%s asks for %s and runs %s, want %s", c.Name, hc.Spec.Release.Image, hc.Status.Hangar.Running.ReleaseImage, versions[i])
		}
	}
}

func TestWavesSoakAndGoThroughEachMinor(t *testing.T) {
	env := New(t)
	all := clusters(t, env, OldestKubernetes, OlderKubernetes, OlderKubernetes, PatchedKubernetes)
	pool := all[0].Pool(t, "workers", "release: {image: '"+Builtin(OldestKubernetes)+"'}")
	all[1].Patch(t, "{hangar: {power: {state: Asleep}}}")
	all[1].Await(t, v1beta1.Asleep, True)
	declared := Object(t, "HostedCluster", "c", "release: {image: '"+Builtin(OlderKubernetes)+"'}")
	framework.Check(t, env.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(declared), client.FieldOwner("argocd")))

	r := rollOut(t, env, "waves: [{percent: 1}], soak: 1h")
	await(t, r, "a Upgrading")
	env.Start(t)
	await(t, r, "wave 1 of 2", "soaking until", "a Upgraded")
	requireReleases(t, all[:2], Kubernetes, OlderKubernetes)
	if got := pool.Get(t).Spec.Release.Image; got != Builtin(Kubernetes) {
		t.Error("the pool has", got)
	}
	env.RequireNoWrites(t, func() { env.Start(t); env.Settle(t) })

	r.Patch(t, "{state: Paused}")
	env.Jump(t, 2*time.Hour)
	await(t, r, "Paused", "b Pending")
	r.Patch(t, "{state: Running}")
	await(t, r, "Completed 2 upgraded, 2 skipped", "c Skipped its release is set by the field manager argocd", "which is newer")
	requireReleases(t, all, Kubernetes, Kubernetes, OlderKubernetes, PatchedKubernetes)
	all[1].Await(t, v1beta1.Asleep, True)
}

func TestAFailureHaltsARolloutUntilItIsResumed(t *testing.T) {
	env := New(t)
	all := clusters(t, env, OlderKubernetes, OlderKubernetes, OlderKubernetes)
	repair := env.Runtime.Fail(all[0].ID(t), "out of cheese", fake.Named(v1beta1.KubeAPIServer), fake.Version(Kubernetes))
	r := rollOut(t, env, "maxConcurrent: 1, waves: [{percent: 50}], soak: 1h")
	await(t, r, "Halted clusters/a failed", "out of cheese", "b Pending")
	all[0].Ready(t)
	requireReleases(t, all, OlderKubernetes, OlderKubernetes, OlderKubernetes)

	repair()
	r.Patch(t, "{retry: now}")
	await(t, r, "soaking", "a Upgraded", "b Upgraded")
	env.Runtime.Fail(all[1].ID(t), "out of crackers", fake.Named(v1beta1.KubeAPIServer))
	await(t, r, "Halted clusters/b failed: after its upgrade", "out of crackers")
	env.Jump(t, 2*time.Hour)
	r.Patch(t, "{state: Aborted}")
	await(t, r, "Aborted", "c Pending")
	framework.ErrorContains(t, r.TryPatch(t, "spec: {state: Running}"), "cannot go on")
}

func TestAnUpgradeBeginsOnlyInAWindow(t *testing.T) {
	env := New(t)
	all := clusters(t, env, OlderKubernetes)
	hour := env.Clock.Now().UTC().Add(3 * time.Hour).Hour()
	r := rollOut(t, env, fmt.Sprintf("windows: [{start: '0 %d * * *', duration: 2h, timeZone: Mars}]", hour))
	await(t, r, "Halted spec.windows[0]")
	r.Patch(t, fmt.Sprintf("{windows: [{start: '0 %d * * *', duration: 2h}]}", hour))
	await(t, r, "waiting for the window")
	requireReleases(t, all, OlderKubernetes)
	env.Jump(t, 3*time.Hour)
	await(t, r, "Completed 1 upgraded")
}
