package plan_test

import (
	stdcmp "cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

var update = flag.Bool("update", false, "rewrite the golden plans")

// cluster gives each workload a network of its own, as pods have.
func cluster(t *testing.T, path string) plan.Cluster {
	c := plan.Cluster{Spec: &v1beta1.HostedControlPlaneSpec{}, PKI: Must(pki.New("id", time.Now()))(t), Topology: workload.Topology{
		MaxReplicas: 3, BindIP: "0.0.0.0", Operator: workload.Address{Host: "operator", Port: 9090},
		Internal: map[workload.PortID]workload.Address{}, Replica: map[workload.PortID]workload.Address{},
		Published: map[workload.PortID]workload.Address{plan.APIPort(): {Host: "api.example.com", Port: 443}},
	}}
	Check(t, yaml.UnmarshalStrict(Must(os.ReadFile(path))(t), c.Spec))
	c.Release = c.Spec.Hangar.Release
	c.Distribution = distro.Of(c.Release)
	for _, l := range plan.Needs(c.Distribution, c.Spec).Listeners {
		c.Topology.Internal[l.PortID] = workload.Address{Host: l.Workload, Port: l.Usual}
		c.Topology.Replica[l.PortID] = workload.Address{Host: l.Workload + "-" + workload.Ordinal + "." + l.Workload, Port: l.Usual}
		if l.Publish != nil && l.PortID != plan.APIPort() {
			c.Topology.Published[l.PortID] = workload.Address{Host: l.Port + ".example.com", Port: 443}
		}
	}
	c.Disabled = clusterspec.DisabledCapabilities(&v1beta1.HostedControlPlane{Spec: *c.Spec})
	if distro.Of(c.Release).UsesOAuth(&c.Spec.ClusterSettings) {
		c.PKI.SignIn = &pki.SignIn{KubeadminHash: []byte("hash"), BrowserClient: "secret"}
		c.Inputs.SignIn = signin.Config{Spec: c.Spec.Configuration.OAuth.Raw, Issuers: map[string]signin.Issuer{}}
		for _, q := range c.Inputs.SignIn.Questions() {
			c.Inputs.SignIn.Issuers[q.Key()] = signin.Issuer{Authorize: q.URL + "/authorize", Token: q.URL + "/token"}
		}
	}
	if c.Spec.Etcd.Unmanaged != nil {
		c.Inputs.EtcdCA, c.Inputs.EtcdClient.Cert = []byte("ca"), []byte("client")
	}
	c.Inputs.NamedCertificates = make([]pki.Pair, len(c.Spec.APIServer().ServingCerts.NamedCertificates))
	Must(c.PKI.Issue(plan.Certificates(c), time.Now(), time.Hour))(t)
	return c
}

// describe leaves out the content of files that hold keys.
func describe(t *testing.T, c plan.Cluster, workloads []workload.Workload) string {
	var text strings.Builder
	for _, w := range workloads {
		fmt.Fprintf(&text, "%s: replicas=%d exclusive=%t volume=%t after=%v ports=%v\n", w.Name, w.Replicas, w.Exclusive, w.Volume, w.After, w.Ports)
		for _, name := range slices.Sorted(maps.Keys(w.Files)) {
			fmt.Fprintf(&text, "  file %s reloads=%t\n", name, w.Files[name].Reloads)
			if name == "audit-policy.yaml" || name == "config.json" || name == "oauth-metadata.json" {
				fmt.Fprintf(&text, "    %s\n", Must(yaml.YAMLToJSON(w.Files[name].Data))(t))
			}
		}
		for _, p := range w.Before {
			fmt.Fprintf(&text, "  first %s %s\n", p.Program.Name, strings.Join(p.Args(0), " "))
		}
		for _, p := range w.Processes {
			none := &workload.Probe{}
			fmt.Fprintf(&text, "  run %s ready=%v live=%v\n    %s\n", p.Program.Name, *stdcmp.Or(p.Ready, none), *stdcmp.Or(p.Live, none), strings.Join(p.Args(w.Replicas-1), "\n    "))
			if proxy := p.Env["GRPC_PROXY"]; proxy != "" {
				fmt.Fprintln(&text, "    through", proxy)
			}
		}
	}
	for _, r := range plan.Certificates(c) {
		fmt.Fprintf(&text, "certificate %s from %s: user=%q group=%q hosts=%v\n", r.Identity, r.Authority, r.User, strings.Join(r.Groups, ","), r.Hosts)
	}
	if g := distro.Of(c.Release).GuestObjects(c); g != nil {
		ca := c.PKI.Trust(pki.ServingCA)
		hide := strings.NewReplacer(base64.StdEncoding.EncodeToString(ca), "CA")
		certificates := regexp.MustCompile(`(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\\n)+`)
		for _, object := range slices.Concat(g.Foundation, g.Others) {
			fmt.Fprintf(&text, "object %s\n", certificates.ReplaceAllString(hide.Replace(string(Must(json.Marshal(object))(t))), "CA"))
		}
		fmt.Fprintf(&text, "records %v\n", distro.Of(c.Release).Endpoints(c).DNSRecords)
	}
	return text.String()
}

func TestPlans(t *testing.T) {
	for _, name := range []string{"plain", "tuned", "openshift", "openshift-spare", "olm"} {
		t.Run(name, func(t *testing.T) {
			c := cluster(t, "testdata/"+name+".yaml")
			workloads, golden := Must(plan.Plan(c))(t), "testdata/"+name+".golden"
			if *update {
				Check(t, os.WriteFile(golden, []byte(describe(t, c, workloads)), 0o644))
			}
			if diff := cmp.Diff(string(Must(os.ReadFile(golden))(t)), describe(t, c, workloads)); diff != "" {
				t.Errorf("run with -update if this is meant:\n%s", diff)
			}
			for range 10 {
				if !reflect.DeepEqual(workloads, Must(plan.Plan(c))(t)) {
					t.Fatal("the same cluster gave another plan")
				}
			}
			for _, w := range workloads {
				for _, p := range w.Processes {
					for name, value := range p.Flags {
						file, isFile := strings.CutPrefix(value, workload.FilesDir+"/")
						if file, _, _ = strings.Cut(file, ","); isFile && w.Files[file].Data == nil && name != "tls-sni-cert-key" {
							t.Errorf("%s --%s names a file that is not there", p.Name, name)
						}
						if name == "service-account-jwks-uri" {
							continue // it is only told to clients, and the keys may be published anywhere
						}
						if wires := isFile || strings.Contains(value, "://") || strings.Contains(value, "0.0.0.0"); wires && p.Name != v1beta1.KonnectivityServer && w.Name != v1beta1.OLM && !validation.ReservedFlag(p.Name, name) {
							t.Errorf("extraArgs could replace %s --%s", p.Name, name)
						}
					}
				}
			}
		})
	}
}

func TestRenewingCertificatesRestartsNothing(t *testing.T) {
	renewalRestartsNothing(t, cluster(t, "testdata/plain.yaml"))
	renewalRestartsNothing(t, cluster(t, "testdata/openshift.yaml"))
}

func renewalRestartsNothing(t *testing.T, c plan.Cluster) {
	before := Must(plan.Plan(c))(t)
	Must(c.PKI.Issue(plan.Certificates(c), time.Now().Add(50*time.Minute), time.Hour))(t)
	for i, w := range Must(plan.Plan(c))(t) {
		renewed := 0
		for name, content := range w.Files {
			if changed := !slices.Equal(content.Data, before[i].Files[name].Data); changed && !content.Reloads {
				t.Errorf("%s would restart for %s", w.Name, name)
			} else if changed {
				renewed++
			}
		}
		if renewed == 0 {
			t.Errorf("%s got no new certificate", w.Name)
		}
	}
}
