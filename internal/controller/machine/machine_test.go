package machine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

// A site has one Machine, which has joined.
type site struct {
	*controllertest.Env
	cluster controllertest.Cluster
	pool    controllertest.Pool
	machine controllertest.Handle
}

func newSite(t *testing.T) site {
	s := site{Env: controllertest.New(t, controllertest.WithNodes)}
	s.cluster, s.pool = s.CloudPool(t, 1)
	s.machine = s.Handle(t, "Machine", s.Servers()[0])
	return s
}

// requireHeld requires that the deleted Machine waits for something, and that time does not take its server.
func (s site) requireHeld(t *testing.T, words ...string) {
	t.Helper()
	s.machine.Await(t, hangarv1.ServerProvisioned, controllertest.False, words...)
	s.Jump(t, time.Minute)
	if !slices.Contains(s.Servers(), s.machine.Name) {
		t.Fatal("the server was deleted")
	}
}

func (s site) awaitGone(t *testing.T) {
	t.Helper()
	s.Jump(t, time.Second)
	s.machine.AwaitGone(t)
	if slices.Contains(s.Servers(), s.machine.Name) || s.Node(t, s.machine.Name) != nil {
		t.Errorf("its server or its Node is left; the servers are %q", s.Servers())
	}
}

func TestADeletedMachineIsDrainedFirst(t *testing.T) {
	for name, end := range map[string]func(t *testing.T, s site, release func()){
		"until its pods have ended": func(_ *testing.T, _ site, release func()) { release() },
		"or the pool's timeout has passed": func(t *testing.T, s site, _ func()) {
			s.pool.Patch(t, "{nodeDrainTimeout: 10m}")
			s.requireHeld(t, "is being drained")
			s.Jump(t, 10*time.Minute)
		},
		"or its server is gone": func(t *testing.T, s site, _ func()) {
			s.Platform.Edit(func(servers []fake.Server) []fake.Server { return servers[1:] })
			s.Jump(t, time.Minute)
		},
		"by the next operator too": func(t *testing.T, s site, release func()) {
			s.Start(t)
			s.requireHeld(t, "is being drained")
			release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			release := s.HoldDrain(t, s.machine.Name)
			Check(t, s.machine.TryDelete(t))
			s.requireHeld(t, "is being drained: the pod clusters/on-")
			if !s.Node(t, s.machine.Name).Spec.Unschedulable {
				t.Error("the Node is not cordoned")
			}
			end(t, s, release)
			s.awaitGone(t)
			s.pool.Boot(t, 1)
		})
	}
}

func TestADeletionWaits(t *testing.T) {
	for name, c := range map[string]struct {
		hold, release func(*testing.T, site)
		words         string
	}{
		"while the pool is paused": {
			func(t *testing.T, s site) { s.pool.Patch(t, `{pausedUntil: "true"}`) },
			func(t *testing.T, s site) { s.pool.Patch(t, "{pausedUntil: null}") },
			"until the pause ends",
		},
		"while the cluster sleeps": {
			func(t *testing.T, s site) {
				s.cluster.Patch(t, "{hangar: {power: {state: Asleep}}}")
				s.cluster.Await(t, v1beta1.Asleep, controllertest.True)
			},
			func(t *testing.T, s site) { s.cluster.Patch(t, "{hangar: {power: {state: Awake}}}") },
			"hangar wake",
		},
		"while the platform refuses": {
			func(_ *testing.T, s site) { s.Platform.Fail("Delete", errors.New("the server is locked")) },
			func(t *testing.T, s site) {
				s.pool.Await(t, v1beta1.AllMachinesReady, controllertest.False, v1beta1.ReasonCloudError, "locked")
				s.Platform.Fail("Delete", nil)
				s.Jump(t, platform.MaxRetry)
			},
			"the server is locked",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			c.hold(t, s)
			s.Settle(t)
			Check(t, s.machine.TryDelete(t))
			s.requireHeld(t, c.words)
			c.release(t, s)
			s.awaitGone(t)
		})
	}
}

func TestAMachineOutlivesItsPool(t *testing.T) {
	s := newSite(t)
	s.Crash(t)
	s.pool.Drop(t)
	s.Start(t)
	s.Jump(t, time.Minute)
	Contains(t, s.Machine(t, s.machine.Name).Status.Message, "its NodePool workers does not exist")

	release := s.HoldDrain(t, s.machine.Name)
	Check(t, s.machine.TryDelete(t))
	s.requireHeld(t, "is being drained")
	release()
	s.awaitGone(t)
}

func TestAMachineWithNoClusterLeavesItsServer(t *testing.T) {
	s := newSite(t)
	s.Crash(t)
	s.cluster.Drop(t)
	s.Start(t)
	s.machine.Delete(t)
	if len(s.Servers()) != 1 {
		t.Errorf("the servers are %q", s.Servers())
	}
}

func TestAMachineKeepsItsServer(t *testing.T) {
	s := newSite(t)
	for _, patch := range []string{"providerID: other", "providerID: null", "nodePoolName: other", "clusterName: other"} {
		ErrorContains(t, s.machine.TryPatch(t, "spec: {"+patch+"}"), "is invalid")
	}
}
