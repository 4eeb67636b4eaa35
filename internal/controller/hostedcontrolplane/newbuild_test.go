package hostedcontrolplane_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime/fake"
)

func TestANewBuildRollsAFewAtATimeAndHalts(t *testing.T) {
	env := controllertest.New(t)
	var clusters []controllertest.Cluster
	for i := range 5 {
		clusters = append(clusters, env.Cluster(t, fmt.Sprint("rolled-", i), "hangar: {certificates: {lifetime: 1h}}"))
	}
	restarts := map[string]func() []string{}
	for _, c := range clusters {
		c.Ready(t)
		restarts[c.Name] = c.Restarts(t)
	}
	paused, clusters := clusters[0], clusters[1:]
	paused.Patch(t, "{pausedUntil: 'true'}")
	paused.Owned(t, "HostedControlPlane", paused.Name).Await(t, v1beta1.ReconciliationActive, controllertest.False)

	// A build of a later revision replaces each cluster's etcd. This one's does not start, unless it is given a flag.
	startBuild := func(name string) {
		revision := env.Build.Revision + 1
		env.Build = controllertest.Build(t, name)
		env.Build.Revision = revision
		env.Start(t)
	}
	faulty := []fake.Match{fake.Named(v1beta1.Etcd), fake.Version("faulty")}
	// The first three are all under way before one of them fails.
	release := env.Runtime.Stall(fake.AnyPlane, faulty...)
	startBuild("faulty")
	var failed, waiting []controllertest.Cluster
	controllertest.Eventually(t, func() error {
		failed = slices.DeleteFunc(slices.Clone(clusters), func(c controllertest.Cluster) bool { return len(restarts[c.Name]()) == 0 })
		if len(failed) != 3 {
			return fmt.Errorf("%d clusters have restarted", len(failed))
		}
		return nil
	})
	env.Runtime.Fail(fake.AnyPlane, "out of cheese", append(faulty, fake.Not(fake.Flag("snapshot-count")))...)
	release()
	for _, c := range clusters {
		if slices.Contains(failed, c) {
			c.Await(t, v1beta1.Degraded, controllertest.True, "out of cheese")
		} else {
			waiting = append(waiting, c)
		}
	}
	last := waiting[0]
	last.Await(t, v1beta1.Progressing, controllertest.True, "another cluster failed")
	for _, c := range []controllertest.Cluster{last, paused} {
		c.Await(t, v1beta1.Available, controllertest.True)
		if restarted := restarts[c.Name](); len(restarted) > 0 {
			t.Errorf("%q of %s restarted", restarted, c.Name)
		}
	}

	// One that waits still gets its certificates.
	env.Jump(t, 2*time.Hour)
	awaitRenewal(t, last)
	if restarted := restarts[last.Name](); len(restarted) > 0 {
		t.Errorf("the renewal restarted %q", restarted)
	}

	// What a user asks for does not wait. With the failures repaired, the last cluster rolls.
	for _, c := range failed {
		c.Patch(t, "{hangar: {components: [{name: etcd, extraArgs: {snapshot-count: '5000'}}]}}")
	}
	last.Await(t, v1beta1.Degraded, controllertest.True, "out of cheese")
	startBuild("good")
	last.Ready(t)
}
