// Package openstack tests clusters whose workers are servers of a real OpenStack.
package openstack

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var (
	suite *Suite
	cloud *lab.Cloud
)

func TestMain(m *testing.M) {
	lab.Enter()
	suite = NewSuite()
	defer suite.Close()
	cloud = lab.NewCloud(suite)
	m.Run()
}

// A world is a Hangar, and a project of its own.
type world struct {
	*Hangar
	project *lab.Project
	// credentials are the flags that name the project.
	credentials []string
}

func newWorld(t *testing.T) *world {
	w := stoppedWorld(t)
	w.up(t)
	return w
}

func (w *world) up(t *testing.T) { w.OK(t, "up", "--bind-address", lab.Host, lab.NoUpstream) }

func stoppedWorld(t *testing.T) *world {
	lab.Require(t)
	t.Parallel()
	w := &world{project: cloud.NewProject(t), Hangar: suite.New(t)}
	w.credentials = []string{
		"--openstack-credentials-file", WriteFile(t, "clouds.yaml", w.project.CloudsYAML()), "--openstack-ca-cert-file",
		WriteFile(t, "ca.crt", w.project.Front.CA),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n", w.Run(t, "get", "clusters").Stdout, w.Run(t, "get", "nodepools").Stdout,
				w.Run(t, "get", "machines").Stdout)
		}
	})
	return w
}

func (w *world) create(t *testing.T, name string, flags ...string) Result {
	t.Helper()
	return w.Run(t,
		slices.Concat([]string{"create", "cluster", "openstack", name, "--openstack-node-flavor", lab.Flavor},
			w.credentials, flags)...)
}

func (w *world) patch(t *testing.T, object, spec string) {
	t.Helper()
	w.Management().OK(t, "patch", object, "-n=clusters", "--type=merge", "-p", "spec: "+spec)
}

// await requires a reason too.
func (w *world) await(t *testing.T, pool, kind, reason string, words ...string) {
	t.Helper()
	Eventually(t, func() error { return w.has(t, pool, kind, reason, words...) })
}

func (w *world) has(t *testing.T, name, kind, reason string, words ...string) error {
	t.Helper()
	pool := w.Pool(t, "clusters", name)
	c := meta.FindStatusCondition(pool.Status.Conditions, kind)
	if c == nil || c.Reason != reason || c.ObservedGeneration != pool.Generation ||
		slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(c.Message, word) }) {
		return fmt.Errorf("want %s for %s with %q, have %+v", kind, reason, words, c)
	}
	return nil
}

// awaitMachines waits until a pool has just n, all of its present spec and in some phase.
func (w *world) awaitMachines(t *testing.T, pool string, n int, phase v1beta1.MachinePhase) (machines []v1beta1.MachineStatus) {
	t.Helper()
	Eventually(t, func() error {
		machines = w.Pool(t, "clusters", pool).Status.Hangar.Machines
		if len(machines) != n || slices.ContainsFunc(machines, func(m v1beta1.MachineStatus) bool {
			return m.Phase != phase || m.Outdated
		}) {
			return fmt.Errorf("want %d that are %s, have %+v", n, phase, machines)
		}
		return nil
	})
	return machines
}

// serveImage returns a packed disk, as a release has it, and how often it has been fetched.
func serveImage(t *testing.T) (v1beta1.BootImage, *atomic.Int32) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fetches := new(atomic.Int32)
	Must(zip.Write([]byte("QFI\xfb" + strings.Repeat("a disk ", 100_000))))(t)
	Check(t, zip.Close())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		if r.URL.Path != "/disk.qcow2.gz" {
			fmt.Fprint(w, "<html>a page</html>")
			return
		}
		_, _ = w.Write(packed.Bytes())
	}))
	t.Cleanup(server.Close)
	return v1beta1.BootImage{
		URL: server.URL + "/disk.qcow2.gz?signature=hidden", SHA256: fmt.Sprintf("%x", sha256.Sum256(packed.Bytes())),
	}, fetches
}

func imageFlags(image v1beta1.BootImage) []string {
	return []string{"--openstack-node-image-url", image.URL, "--openstack-node-image-sha256", image.SHA256}
}

func externalNetwork(t *testing.T, p *lab.Project) string {
	return p.List(t, lab.Neutron+"/networks?router:external=true")[0].ID
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s: want (-), got (+):\n%s", what, diff)
	}
}
