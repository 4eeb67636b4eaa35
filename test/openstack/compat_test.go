package openstack

import (
	"net/http"
	"os"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestTheServersOfAnOlderHangarAreAdopted(t *testing.T) {
	if os.Getenv("HANGAR_TEST_OLD") == "" {
		t.Skip("`make compat FROM=<commit>` runs this")
	}
	s := &site{world: stoppedWorld(t), t: t, booted: map[string]*lab.Machine{}}
	today := s.Binary
	s.Binary = os.Getenv("HANGAR_TEST_OLD")
	s.project.Image(t, "own")
	before := s.project.Listing(t)
	s.up(t)
	s.create(t, "demo", "--wait", "--machine-cidr=10.77.0.0/24", "--openstack-node-image-name=own").OK(t)
	s.guest = s.Guest(t, "demo")
	lab.Configure(t, s.Management(), "clusters", "demo", lab.Mirror{Registry: &Registry{Host: lab.Host + ":1"}}.PoolConfig())
	s.patch(t, "nodepool/demo", "{replicas: 1}")
	names := s.settle(t, "demo", 1)
	made := s.project.Listing(t)
	s.OK(t, "down")

	s.project.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/servers") && !strings.Contains(r.URL.Path, "/tags") {
			t.Errorf("Nova was sent %s", callOf(r))
		}
		return pass()
	})
	s.Binary = today
	s.up(t)
	// The status is then that of today's operator.
	s.patch(t, "nodepool/demo", "{management: {autoRepair: true}}")
	same(t, "the pool", s.settle(t, "demo", 1), names)
	same(t, "the Machines", s.Management().OK(t, "get", "machines", "-n=clusters",
		"-o=jsonpath={.items[*].metadata.name} {.items[*].spec.providerID} {.items[*].status.phase}"),
		names[0]+" openstack:///"+s.server(t, names[0]).ID+" Running")
	s.project.RequireListing(t, made)

	s.project.Front.Spoil(func(_ *http.Request, pass func() *http.Response) *http.Response { return pass() })
	s.OK(t, "destroy", "cluster", "demo")
	s.project.RequireListing(t, before)
}
