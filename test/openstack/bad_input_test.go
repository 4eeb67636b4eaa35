package openstack

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestBadInput(t *testing.T) {
	w := newWorld(t)
	p, own := w.project, "--openstack-node-image-name=own"
	p.Image(t, "own")
	before := p.Listing(t)
	wrong := WriteFile(t, "clouds.yaml", strings.Replace(p.CloudsYAML(), p.Password, "not-the-password", 1))
	var said strings.Builder

	t.Run("is refused before anything is made", func(t *testing.T) {
		for name, c := range map[string]struct{ flags, words []string }{
			"a wrong password": {
				[]string{own, "--openstack-credentials-file", wrong},
				[]string{"identityRef", "does not accept the credentials"},
			},
			"an unknown CA": {
				[]string{own, "--openstack-ca-cert-file="}, []string{"unknown authority", "--openstack-ca-cert-file"},
			},
			"no image": {nil, []string{"imageName", "the release has no image for OpenStack"}},
			"all that is missing, at once": {
				[]string{
					"--openstack-node-flavor=huge", "--openstack-node-image-name=none",
					"--openstack-node-availability-zone=moon", "--openstack-external-network-id=" + uuid.NewString(),
					"--openstack-ingress-floating-ip=203.0.113.9",
				},
				[]string{
					`no flavor "huge"`, "name one of: " + lab.Flavor, `no active image "none"`, `no zone "moon"`,
					"no external network", "no floating IP 203.0.113.9",
				},
			},
			"too many servers": {
				[]string{own, "--node-pool-replicas=11"},
				[]string{"spec.replicas", "11 servers, of which 10 are left", "22 cores"},
			},
		} {
			t.Run(name, func(t *testing.T) {
				result := w.create(t, "demo", c.flags...)
				result.Fails(t, c.words...)
				said.WriteString(result.Stderr)
			})
		}
		file := WriteFile(t, "cluster.yaml",
			w.create(t, "demo", own, "--render-sensitive", "--openstack-node-flavor=huge").OK(t))
		w.Run(t, "check", "-f", file).Fails(t, "cluster.yaml:",
			`spec.platform.openstack.flavor: the project has no flavor "huge"`)
		Contains(t, w.OK(t, "check", "-f", file, "--offline"), "the cloud was not asked")
		same(t, "clusters", w.Management().OK(t, "get", "hostedclusters,nodepools", "-A", "-o=name"), "")
		p.RequireListing(t, before)
	})

	var signIns, creates atomic.Int32
	p.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
		counter := map[string]*atomic.Int32{"POST /v3/auth/tokens": &signIns, "POST /v2.1/servers": &creates}[callOf(r)]
		if counter != nil {
			counter.Add(1)
		}
		return pass()
	})
	// Each task backs off by itself: it tries after 0, 0.5, 1.5, 3.5 ... seconds. A change of its input starts that
	// over, which can happen once while the objects arrive. So the bound holds whatever the machine's speed.
	backsOff := func(t *testing.T, tries *atomic.Int32, tasks int, since time.Time) {
		t.Helper()
		n := int(tries.Swap(0))
		span := time.Since(since)
		most := 2 * tasks * (1 + int(math.Log2(2*span.Seconds()+1)))
		if n == 0 || n > most {
			t.Errorf("%d tries in %s, want from 1 to %d", n, span, most)
		}
	}
	for _, part := range []struct {
		name string
		test func(*testing.T, time.Time)
	}{
		{"wrong credentials", func(t *testing.T, began time.Time) {
			w.create(t, "demo", own, "--offline", "--wait", "--openstack-credentials-file", wrong,
				"--openstack-node-flavor=huge").Fails(t, "does not accept the credentials")
			w.await(t, "demo", v1beta1.Ready, v1beta1.ReasonInvalidCredentials, "waiting for the cluster's network")
			backsOff(t, &signIns, 2, began) // the cluster and its pool
			secure := fmt.Sprintf("clouds: {openstack: {auth: {password: %q}}}", p.Password)
			w.Management().OK(t, "patch", "secret/demo-cloud-credentials", "-n=clusters", "--patch-file",
				WriteFile(t, "patch", fmt.Sprintf("stringData: {secure.yaml: %q}", secure)))
		}},
		{"a missing flavor", func(t *testing.T, _ time.Time) {
			w.await(t, "demo", v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, `no flavor "huge"`)
		}},
		{"an exceeded quota", func(t *testing.T, began time.Time) {
			p.Admin.Do(t, http.MethodPut, lab.Nova+"/os-quota-sets/"+p.ProjectID, "quota_set: {instances: 0}", nil)
			w.patch(t, "nodepool/demo", "{replicas: 1, platform: {openstack: {flavor: "+lab.Flavor+"}}}")
			w.await(t, "demo", v1beta1.Ready, v1beta1.ReasonQuotaExceeded, "Quota exceeded for instances",
				"have its quota raised")
			backsOff(t, &creates, 1, began)
			p.Admin.Do(t, http.MethodPut, lab.Nova+"/os-quota-sets/"+p.ProjectID, "quota_set: {instances: 10}", nil)
		}},
		{"a server in ERROR", func(t *testing.T, _ time.Time) {
			w.patch(t, "nodepool/demo",
				"{replicas: null, autoScaling: {min: 4, max: 6}, hangar: {openstack: {serverGroupPolicy: anti-affinity}}}")
			w.await(t, "demo", v1beta1.Ready, v1beta1.ReasonMachineFailed, "is in ERROR", "autoRepair")
			w.await(t, "demo", v1beta1.AutoscalingEnabled, v1beta1.ReasonInvalidImage, "cluster-autoscaler cannot be had")
			w.patch(t, "nodepool/demo", "{autoScaling: {min: 1, max: 1}}")
			w.awaitMachines(t, "demo", 1, v1beta1.MachineJoining)
		}},
		{"a machine that never joins, and the brake", func(t *testing.T, _ time.Time) {
			w.patch(t, "nodepool/demo", "{hangar: {joinTimeout: 1s}}")
			w.await(t, "demo", v1beta1.Ready, v1beta1.ReasonJoinTimeout, "has not joined within 1s",
				"has not fetched its configuration", lab.Host)
			creates.Store(0)
			w.patch(t, "nodepool/demo", "{management: {autoRepair: true}}")
			w.await(t, "demo", v1beta1.AutorepairEnabled, v1beta1.ReasonRepairHalted, "stopped after 3")
			same(t, "servers made", creates.Load(), 3)
		}},
		{"no secret is told", func(t *testing.T, _ time.Time) {
			// Nova's schema errors repeat the request.
			p.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
				if callOf(r) == "POST /v2.1/servers" {
					body := regexp.MustCompile(`"user_data":("[^"]*")`).ReplaceAll(Must(io.ReadAll(r.Body))(t),
						[]byte(`"user_data":[$1]`))
					r.Body = io.NopCloser(bytes.NewReader(body))
					r.ContentLength = int64(len(body))
				}
				return pass()
			})
			userData := p.Servers(t)[0].UserData
			w.patch(t, "nodepool/demo", "{autoScaling: {min: 2, max: 2}, management: {autoRepair: false}}")
			w.await(t, "demo", v1beta1.Ready, v1beta1.ReasonCloudError, "400 Bad Request", "Invalid input")
			said.WriteString(w.OK(t, "logs", "--system", "operator") + w.Management().OK(t, "get",
				"hostedclusters,hostedcontrolplanes,nodepools,machines,events", "-A", "-o=yaml"))
			bearer := *Must(ignition.Parse(userData))(t).Ignition.Config.Merge[0].HTTPHeaders[0].Value
			for _, secret := range []string{
				p.Password, "not-the-password", bearer, base64.StdEncoding.EncodeToString(userData)[:32], "gAAAA",
			} {
				if strings.Contains(said.String(), secret) {
					t.Errorf("%q was told", secret)
				}
			}
		}},
		{"a destroy that is held up reports all that is, and ends once it can", func(t *testing.T, _ time.Time) {
			made := w.Cluster(t, "clusters", "demo").Status.Hangar.Infrastructure
			port := p.Make(t, lab.Neutron+"/ports",
				fmt.Sprintf("network_id: %s, security_groups: [%s]", made.NetworkID, made.SecurityGroupID))
			w.Run(t, "destroy", "cluster", "demo", "--cluster-grace-period=1s").Fails(t, "still being deleted")
			w.AwaitCluster(t, "clusters", "demo", v1beta1.Degraded, metav1.ConditionTrue, "deleting the security group", "deleting the subnet",
				"deleting the network", "--keep-infrastructure")
			same(t, "what is left", p.Census(t, before), map[string]int{
				"network":        1,
				"subnet":         1,
				"security group": 1,
				"port":           1,
			})
			p.Do(t, http.MethodDelete, lab.Neutron+"/ports/"+port.ID, "", nil)
			w.OK(t, "destroy", "cluster", "demo", "--ignore-not-found")
			p.RequireListing(t, before)
		}},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.test(t, time.Now()) }) {
			break
		}
	}
}
