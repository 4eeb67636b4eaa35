package nodepool_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

// A site has a pool on the fake platform, whose machines have joined.
type site struct {
	*controllertest.Env
	cluster controllertest.Cluster
	pool    controllertest.Pool
	// first names its first machines, oldest first.
	first []string
}

func newSite(t *testing.T, machines int) site {
	s := site{Env: controllertest.New(t, controllertest.WithNodes)}
	s.cluster, s.pool = s.CloudPool(t, machines)
	s.first = s.Servers()
	return s
}

func (s site) machines(t *testing.T) []string { return s.Names(t, controllertest.Namespace, "Machine") }

func (s site) requireServers(t *testing.T, want ...string) {
	t.Helper()
	if diff := gocmp.Diff(want, s.Servers()); diff != "" {
		t.Fatalf("the servers: want (-), got (+):\n%s", diff)
	}
}

// requireUntouched lets time pass, and requires the first servers, each with its Machine.
func (s site) requireUntouched(t *testing.T) {
	t.Helper()
	s.Jump(t, time.Minute)
	s.Jump(t, time.Hour)
	s.requireServers(t, s.first...)
	for _, server := range s.Platform.Servers() {
		if m := s.Machine(t, server.Name); m.Spec.ProviderID != server.ProviderID || m.DeletionTimestamp != nil {
			t.Errorf("the Machine of %s is %+v", server.ProviderID, m)
		}
	}
}

func (s site) dropMachines(t *testing.T) {
	for _, name := range s.first {
		s.Handle(t, "Machine", name).Drop(t)
	}
}

func (s site) deleteClaims(t *testing.T) {
	Check(t, s.Client.DeleteAllOf(t.Context(), &corev1.ConfigMap{},
		client.InNamespace(metav1.NamespaceSystem), client.HasLabels{"hangar.dev/node"}))
}

func TestAPoolScales(t *testing.T) {
	s := newSite(t, 7)
	Contains(t, string(s.Platform.Servers()[0].UserData), "clusters/workers", "Bearer")
	s.RequireNoWrites(t, func() { s.Jump(t, time.Minute) })

	last := s.pool.Get(t).Status.Hangar.Machines[6].Name
	release := s.HoldDrain(t, last)
	s.pool.Patch(t, "{replicas: 6}")
	s.pool.Await(t, v1beta1.AllMachinesReady, controllertest.False, last+" is being drained: the pod")
	s.requireServers(t, s.first...)
	release()
	s.pool.Boot(t, 6)

	s.pool.Patch(t, "{replicas: null, autoScaling: {min: 1, max: 4}}")
	s.pool.Boot(t, 4)
}

func TestAnotherTemplateReplacesMachinesAndTheNewOneComesFirst(t *testing.T) {
	s := newSite(t, 2)
	s.pool.Patch(t, "{platform: {openstack: {flavor: large}}}")
	s.pool.Await(t, v1beta1.UpdatingPlatformMachineTemplate, controllertest.True, "2 of 3")
	s.Jump(t, time.Minute)
	if servers := s.Servers(); len(servers) != 3 || !slices.Equal(servers[:2], s.first) {
		t.Fatalf("before the new machine has joined, the servers are %q", servers)
	}
	for _, name := range s.pool.Boot(t, 2) {
		if slices.Contains(s.first, name) {
			t.Errorf("%s was not replaced", name)
		}
	}
}

func TestAMachineThatFailsIsReplaced(t *testing.T) {
	s := newSite(t, 1)
	s.BreakNode(t, s.first[0])
	s.Jump(t, 9*time.Minute)
	s.pool.Await(t, v1beta1.Ready, controllertest.False, v1beta1.ReasonNodeNotReady, "autoRepair")
	s.requireServers(t, s.first...)

	s.pool.Patch(t, "{management: {autoRepair: true}}")
	s.Handle(t, "Machine", s.first[0]).AwaitGone(t)
	// None of the replacements joins.
	for range 4 {
		s.Jump(t, 21*time.Minute)
	}
	s.pool.Await(t, v1beta1.AutorepairEnabled, controllertest.False, v1beta1.ReasonRepairHalted, "stopped after 3")
	if servers := s.Platform.Servers(); len(servers) != 1 || servers[0].ProviderID != "fake:///4" {
		t.Errorf("the servers are %+v", servers)
	}
}

func TestAServerThatIsGoneIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(site, *testing.T){
		"with its Machine": func(site, *testing.T) {},
		"with only its Node left, as after a restore": func(s site, t *testing.T) {
			s.dropMachines(t)
			s.BreakNode(t, s.first[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1)
			s.Crash(t)
			s.Platform.Edit(func([]fake.Server) []fake.Server { return nil })
			lose(s, t)
			s.Start(t)
			controllertest.Eventually(t, func() error {
				if s.Node(t, s.first[0]) != nil {
					return errors.New("its Node is still there")
				}
				return nil
			})
			s.pool.Boot(t, 1)
		})
	}
}

func TestNoLostRecordCostsAServer(t *testing.T) {
	for name, lose := range map[string]func(site, *testing.T){
		"the Machines, as in what an earlier release stored": site.dropMachines,
		"the Machines of a paused pool": func(s site, t *testing.T) {
			s.dropMachines(t)
			s.pool.Patch(t, `{pausedUntil: "true"}`)
		},
		"the claims in the cluster": site.deleteClaims,
		"the Machines and the pool's status, as in a restore that takes the infrastructure": func(s site, t *testing.T) {
			s.dropMachines(t)
			s.pool.Drop(t)()
		},
		"every UID and status": func(s site, t *testing.T) {
			again := []func(){s.cluster.Drop(t), s.pool.Drop(t)}
			for _, name := range s.first {
				again = append(again, s.Handle(t, "Machine", name).Drop(t))
			}
			s.Settle(t)
			for _, create := range slices.Backward(again) {
				create()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 2)
			s.pool.Patch(t, "{management: {autoRepair: true}}")
			s.Crash(t)
			lose(s, t)
			s.Start(t)
			s.pool.Boot(t, 2)
			s.requireUntouched(t)
			if s.Platform.Networks() != 1 {
				t.Errorf("there are %d networks", s.Platform.Networks())
			}
		})
	}
}

// This is what `restore --replace` does to the nodes that joined after the backup.
func TestAServerWhoseNodeIsMissingIsKept(t *testing.T) {
	s := newSite(t, 2)
	s.Crash(t)
	s.deleteClaims(t)
	Check(t, s.Client.DeleteAllOf(t.Context(), &corev1.Node{}))
	s.dropMachines(t)
	s.Start(t)
	for _, spec := range []string{
		"{management: {autoRepair: true}}", "{platform: {openstack: {flavor: large}}}", "{replicas: 0}",
	} {
		s.pool.Patch(t, spec)
		s.pool.Await(t, v1beta1.Ready, controllertest.False, hangarv1.ReasonNodeNotFound, s.first[0], "delete its Machine")
		s.requireUntouched(t)
	}
	s.Handle(t, "Machine", s.first[0]).Delete(t)
	s.requireServers(t, s.first[1])
}

// A cluster with nodes is asleep when it was put to sleep without any, and then restored.
func TestASleepingClusterKeepsItsServers(t *testing.T) {
	s := newSite(t, 2)
	release := s.HoldDrain(t, s.first[0])
	s.cluster.Patch(t, "{hangar: {power: {state: Asleep}}}")
	s.cluster.Await(t, v1beta1.Asleep, controllertest.True)
	s.pool.Patch(t, "{replicas: 0}")
	s.requireUntouched(t)

	s.Crash(t)
	s.dropMachines(t)
	Check(t, s.pool.TryDelete(t))
	s.Start(t)
	s.pool.Await(t, v1beta1.Ready, controllertest.False, "cannot be drained: the cluster is asleep")
	s.requireServers(t, s.first...)

	s.cluster.Patch(t, "{hangar: {power: {state: Awake}}}")
	s.Handle(t, "Machine", s.first[1]).AwaitGone(t)
	s.requireServers(t, s.first[0])
	release()
	s.pool.AwaitGone(t)
	s.requireServers(t)
}

func TestAServerThatCannotBeAdoptedIsReported(t *testing.T) {
	s := newSite(t, 1)
	s.Platform.Edit(func(servers []fake.Server) []fake.Server {
		twin := servers[0]
		twin.ProviderID = "fake:///twin"
		return append(servers, twin)
	})
	s.Jump(t, time.Minute)
	s.pool.Await(t, v1beta1.Ready, controllertest.False, hangarv1.ReasonServerNotAdopted, "fake:///twin")
	s.Jump(t, time.Hour)
	s.requireServers(t, s.first[0], s.first[0])
}

func TestAPlatformThatFails(t *testing.T) {
	quota := &platform.Error{Reason: v1beta1.ReasonQuotaExceeded, Err: errors.New("it failed")}
	for method, c := range map[string]struct {
		err      error
		machines int
	}{
		"List":    {errors.New("it failed"), 1},
		"Prepare": {platform.Invalid("flavor", "it failed", ""), 1},
		"Create":  {quota, 6},
	} {
		t.Run(method, func(t *testing.T) {
			s := newSite(t, 1)
			s.Platform.Fail(method, c.err)
			s.pool.Patch(t, "{replicas: 8}")
			s.pool.Await(t, v1beta1.Ready, controllertest.False, platform.FaultOf(c.err).Reason, "it failed")
			s.requireUntouched(t)
			if machines := s.machines(t); len(machines) != c.machines {
				t.Errorf("the Machines are %q", machines)
			}
			s.Platform.Fail(method, nil)
			s.Jump(t, platform.MaxRetry)
			s.pool.Boot(t, 8)
		})
	}
}

func TestDeletions(t *testing.T) {
	for name, c := range map[string]struct {
		delete            func(site, *testing.T)
		servers, networks int
	}{
		"a pool drains its servers": {func(s site, t *testing.T) {
			release := s.HoldDrain(t, s.first[0])
			Check(t, s.pool.TryDelete(t))
			s.pool.Await(t, v1beta1.Ready, controllertest.False, "is being drained: the pod")
			s.requireServers(t, s.first...)
			release()
		}, 0, 1},
		"a pool that keeps its infrastructure leaves them": {func(s site, t *testing.T) {
			s.pool.Annotate(t, v1beta1.KeepInfrastructureAnnotation, "true")
			s.pool.Delete(t)
		}, 1, 1},
		"a cluster needs no drain": {func(s site, t *testing.T) {
			s.HoldDrain(t, s.first[0])
			s.cluster.Delete(t)
		}, 0, 0},
		"a cluster that keeps its infrastructure leaves all": {func(s site, t *testing.T) {
			s.cluster.Annotate(t, v1beta1.KeepInfrastructureAnnotation, "true")
			s.cluster.Delete(t)
		}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1)
			c.delete(s, t)
			s.pool.AwaitGone(t)
			if len(s.Servers()) != c.servers || s.Platform.Networks() != c.networks || len(s.machines(t)) > 0 {
				t.Errorf("left are %q, %q and %d networks", s.Servers(), s.machines(t), s.Platform.Networks())
			}
		})
	}
}

func TestACrashInAReplacementLeaksNoServer(t *testing.T) {
	s := newSite(t, 1)
	// A replacement takes about 30 writes, of which most are of a status.
	stride := 4
	if os.Getenv("HANGAR_TEST_SOAK") != "" {
		stride = 1
	}
	for round := 1; ; round++ {
		writes := 1 + (round-1)*stride
		s.CrashAfter(writes)
		flavor := fmt.Sprint("flavor-", writes)
		s.pool.Patch(t, "{platform: {openstack: {flavor: "+flavor+"}}}")
		crashed := false
		controllertest.Eventually(t, func() error {
			if !s.Running() {
				crashed = true
				s.Start(t)
			}
			servers := s.Platform.Servers()
			fresh := servers[len(servers)-1]
			if fresh.Pool.Spec.OpenStack.Flavor == flavor && s.Node(t, fresh.Name) == nil {
				s.Join(t, fresh.Name, fresh.ProviderID)
			}
			if machines := s.machines(t); len(machines) != 1 || fresh.Pool.Spec.OpenStack.Flavor != flavor {
				return fmt.Errorf("the Machines are %q", machines)
			}
			return nil
		})
		if servers := s.Platform.Servers(); len(servers) != 1 || servers[0].ProviderID != fmt.Sprint("fake:///", round+1) {
			t.Fatalf("after a crash at write %d the servers are %+v", writes, servers)
		}
		if !crashed {
			return
		}
		s.pool.Boot(t, 1)
	}
}
