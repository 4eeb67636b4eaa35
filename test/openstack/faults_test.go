package openstack

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

var varying = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

// callOf names a call apart from the IDs in it.
func callOf(r *http.Request) string {
	return r.Method + " " + varying.ReplaceAllString(r.URL.Path, "ID")
}

// everything is a cluster for which Hangar makes one of each kind, and two servers.
func (w *world) everything(t *testing.T, spoil lab.Spoiler) {
	p := w.project
	image, _ := serveImage(t)
	ingress := p.Make(t, lab.Neutron+"/floatingips", "floating_network_id: "+externalNetwork(t, p))
	before := p.Listing(t)
	p.Front.Spoil(spoil)
	w.create(t, "demo",
		append(imageFlags(image), "--offline", "--node-pool-replicas=2", "--openstack-node-floating-ip",
			"--openstack-ingress-floating-ip", ingress.Floating)...).OK(t)
	// The ports are the router's, ingress's and the servers'.
	want := map[string]int{
		"network":        1,
		"subnet":         1,
		"router":         1,
		"security group": 2,
		"port":           4,
		"floating IP":    1,
		"image":          1,
		"server group":   1,
		"server":         2,
	}
	patiently(t, func() error {
		machines := w.Pool(t, "clusters", "demo").Status.Hangar.Machines
		if len(machines) != 2 || machines[0].FloatingIP == "" || machines[0].Phase != v1beta1.MachineJoining ||
			machines[1].Phase != v1beta1.MachineJoining {
			return fmt.Errorf("the machines are %+v", machines)
		}
		return nil
	})
	same(t, "what was made", p.Census(t, before), want)
	w.Management().OK(t, "delete", "hostedcluster/demo", "-n=clusters", "--wait=false")
	patiently(t, func() error {
		if left := w.Management().OK(t, "get", "hostedclusters", "-n=clusters", "-o=name"); left != "" {
			return errors.New(left + "is still there")
		}
		return nil
	})
	p.RequireListing(t, before)
}

// patiently is Eventually for what takes a hundred restarts.
func patiently(t *testing.T, try func() error) {
	t.Helper()
	for end := time.Now().Add(20 * time.Minute); try() != nil && time.Now().Before(end); {
		time.Sleep(time.Second)
	}
	Check(t, try())
}

// killOperator has it started again at once. That takes a new supervisor, since the old one would wait longer each time.
func (w *world) killOperator(t *testing.T) {
	var supervisor, operator int
	// A call that the last operator had under way may come before the next supervisor is there.
	Eventually(t, func() error {
		if supervisor = Must(w.Home.SupervisorLock().Holder())(t); supervisor == 0 {
			return errors.New("no supervisor runs")
		}
		return nil
	})
	next := exec.CommandContext(context.Background(), Must(os.Readlink(fmt.Sprint("/proc/", supervisor, "/exe")))(t),
		"internal", "supervisor", "--home="+string(w.Home))
	next.Env, next.Dir = []string{}, "/"
	Eventually(t, func() error {
		operator = w.PIDs(t, Must(embedded.ReadSettings(w.Home))(t).ID)[embedded.Operator]
		if w.Processes(t)[operator] == "" {
			return errors.New("the operator is not on record")
		}
		return nil
	})
	Check(t, errors.Join(syscall.Kill(supervisor, syscall.SIGKILL), syscall.Kill(operator, syscall.SIGKILL)))
	Eventually(t, func() error {
		if holder, err := w.Home.SupervisorLock().Holder(); err != nil || holder != 0 || w.Processes(t)[operator] != "" {
			return errors.New("they are still there")
		}
		return nil
	})
	Check(t, next.Start())
	go func() { _ = next.Wait() }()
}

// The operator dies when the cloud has carried a call out, and before it has the answer. That is done
// for each call that a create or a destroy makes, reads too.
func TestTheOperatorIsKilledAfterEachCall(t *testing.T) {
	Long(t)
	w := newWorld(t)
	var mu sync.Mutex
	kills := map[string]int{}
	done := map[string]bool{}
	destroying := false
	w.everything(t, func(r *http.Request, pass func() *http.Response) *http.Response {
		mu.Lock()
		defer mu.Unlock()
		call := callOf(r)
		body := []byte(nil)
		if r.Method == http.MethodPost {
			body, _ = io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		// A call that has to be made anew after a kill, if for another machine or upload, is let through then.
		destroying = destroying || w.Cluster(t, "clusters", "demo").DeletionTimestamp != nil
		key := fmt.Sprint(destroying, call, r.URL.RawQuery,
			regexp.MustCompile(`"name":"[^"]*"|-pool-`).FindAllString(string(body), -1))
		key = regexp.MustCompile(`demo-[a-z0-9]{5}\b`).ReplaceAllString(varying.ReplaceAllString(key, ""), "")
		if r.Method == http.MethodDelete || call == "POST /v2.1/servers" {
			key = rand.Text()
		} else if r.Method == http.MethodPut && !strings.Contains(call, "/images/") &&
			(!strings.Contains(call, "/ports/") || kills[call] < 3) {
			key = r.URL.Path
		}
		answer := pass()
		if done[key] {
			return answer
		}
		done[key] = true
		kills[call]++
		Check(t, answer.Body.Close())
		w.killOperator(t)
		return nil
	})
	mu.Lock()
	defer mu.Unlock()
	total := 0
	for _, n := range kills {
		total += n
	}
	t.Logf("killed %d times: %v", total, kills)
	for _, call := range []string{
		"POST /v2.0/networks", "PUT /v2/images/ID/file", "POST /v2.1/servers", "DELETE /v2.1/servers/ID",
		"DELETE /v2.0/networks/ID",
	} {
		if kills[call] == 0 {
			t.Errorf("the operator was never killed after %s", call)
		}
	}
}

func TestACloudThatFails(t *testing.T) {
	Long(t)
	w := newWorld(t)
	var mu sync.Mutex
	seen := map[string]int{}
	expired := map[string]bool{}
	faults := map[string]int{}
	w.everything(t, func(r *http.Request, pass func() *http.Response) *http.Response {
		call := callOf(r)
		token := r.Header.Get("X-Auth-Token")
		mu.Lock()
		defer mu.Unlock()
		seen[call]++
		creates := r.Method == http.MethodPost && !strings.HasSuffix(call, "/auth/tokens")
		switch n := seen[call]; {
		case expired[token]:
			return lab.Rejection(http.StatusUnauthorized, "")
		case n == 1 && !strings.HasSuffix(call, "/file"):
			faults["429"]++
			return lab.Rejection(http.StatusTooManyRequests, "")
		case n == 2 && !creates, n == 3 && call == "POST /v2.1/servers":
			faults["503"]++
			return lab.Rejection(http.StatusServiceUnavailable, "<html><h1>503</h1>No server is available</html>")
		case n == 2 && creates:
			faults["lost reply"]++
			Check(t, pass().Body.Close())
			return nil
		case n == 3 && r.Method == http.MethodDelete, n == 1:
			faults["expired token"]++
			expired[token] = true
			return lab.Rejection(http.StatusUnauthorized, "")
		}
		return pass()
	})
	mu.Lock()
	defer mu.Unlock()
	t.Log(faults)
	if len(faults) != 4 {
		t.Error("want four kinds of fault")
	}
}
