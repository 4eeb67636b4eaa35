package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestDestroyingByLabelGoesOnPastWhatItCannotDelete(t *testing.T) {
	env, h := start(t)
	create := func(more ...string) controllertest.Cluster {
		name := strings.TrimSpace(h.OK(t,
			append([]string{"create", "cluster", "--generate-name=run-", "--asleep", "--wait"}, more...)...))
		if !regexp.MustCompile(`^run-[a-z0-9]{5}$`).MatchString(name) {
			t.Fatalf("the name is %q", name)
		}
		return cluster(t, env, name)
	}
	guarded := create("--labels=ci=1", "--deletion-policy=Protect")
	held := create("--labels=ci=1")
	other := create("--labels=ci=2")
	ErrorContains(t, guarded.TryDelete(t), "the cluster is protected", "deletionPolicy")

	pool := env.Handle(t, "NodePool", held.Name)
	Check(t, pool.TryPatch(t, "metadata: {finalizers: ["+v1beta1.Finalizer+", example.com/slow]}"))
	h.Run(t, "destroy", "cluster", "-l=ci=1", "--cluster-grace-period=1s").
		Fails(t, guarded.Name+" is protected", held.Name+" is still being deleted")
	held.Await(t, v1beta1.Progressing, controllertest.True, "the NodePool "+held.Name, "example.com/slow")
	Check(t, pool.TryPatch(t, "metadata: {finalizers: null}"))
	guarded.Await(t, v1beta1.Available, controllertest.True)

	guarded.Patch(t, "{hangar: {deletionPolicy: Delete}}")
	h.OK(t, "destroy", "cluster", "-l=ci=1")
	if left := env.Names(t, other.Namespace, "HostedCluster"); !slices.Equal(left, []string{"HostedCluster/" + other.Name}) {
		t.Errorf("want only %s left, have %q", other.Name, left)
	}
	h.OK(t, "destroy", "cluster", "-l=ci=1")
	h.Run(t, "destroy", "cluster", held.Name).Fails(t, "there is no cluster")
	h.OK(t, "destroy", "cluster", held.Name, "--ignore-not-found")
	h.OK(t, "destroy", "cluster", other.Name)
}

func TestATTLDeletesAClusterUnlessItIsPaused(t *testing.T) {
	env, h := start(t)
	h.OK(t, "create", "cluster", "mortal", "--asleep", "--wait", "--ttl=1h")
	mortal := cluster(t, env, "mortal")
	paused := env.ReadyCluster(t, "paused", "hangar: {ttl: 1h}")
	paused.Patch(t, "{pausedUntil: 'true'}")
	paused.Await(t, v1beta1.ReconciliationActive, controllertest.False)

	env.Jump(t, 50*time.Minute)
	if mortal.Get(t).DeletionTimestamp != nil {
		t.Error("it was deleted early")
	}
	env.Jump(t, 11*time.Minute)
	mortal.AwaitGone(t)
	env.Start(t)
	env.Settle(t)
	if paused.Get(t).DeletionTimestamp != nil {
		t.Error("a paused cluster was deleted")
	}
	paused.Patch(t, "{pausedUntil: null}")
	paused.AwaitGone(t)
}
