package plan_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/egress"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func workloadOf(t *testing.T, c plan.Cluster, name string) workload.Workload {
	workloads := Must(plan.Plan(c))(t)
	return workloads[slices.IndexFunc(workloads, func(w workload.Workload) bool { return w.Name == name })]
}

func egressOf(t *testing.T, c plan.Cluster) (config egress.Config) {
	Check(t, json.Unmarshal(workloadOf(t, c, v1beta1.KubeAPIServer).Files["egress-config.json"].Data, &config))
	return config
}

func TestOnlyWhatTheInstallationStillAllowsIsOpen(t *testing.T) {
	c := cluster(t, "testdata/plain.yaml")
	c.Spec.Hangar.Egress.AllowedCIDRs = []v1beta1.CIDR{"10.1.2.0/24", "127.0.0.1/32"}
	c.Topology.AllowedEgress = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	c.Inputs.AuditWebhook = []byte("clusters: [{name: a, cluster: {server: 'https://audit.example.test/in'}}]")
	if got, want := fmt.Sprint(egressOf(t, c).Policy), "{[10.1.2.0/24] [audit.example.test:443]}"; got != want {
		t.Errorf("the policy is %s, want %s", got, want)
	}
}

func TestWhichProxyReachesAnIssuer(t *testing.T) {
	management := httpproxy.Config{HTTPSProxy: "http://management:3128"}
	for _, c := range []struct {
		name       string
		own        v1beta1.ProxyConfig
		management httpproxy.Config
		want       string
	}{
		{"none", v1beta1.ProxyConfig{}, httpproxy.Config{}, ""},
		{"the management side's", v1beta1.ProxyConfig{}, management, "http://management:3128"},
		{"the spec's before that", v1beta1.ProxyConfig{HTTPSProxy: "http://own:3128"}, management, "http://own:3128"},
		{"none for a host in noProxy", v1beta1.ProxyConfig{HTTPSProxy: "http://own:3128", NoProxy: ".example.test"}, management, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			plane := cluster(t, "testdata/plain.yaml")
			provider := v1beta1.OIDCProvider{Name: "a"}
			provider.Issuer.URL = "https://sso.example.test"
			plane.Spec.Configuration = &v1beta1.ClusterConfiguration{
				Proxy:          &c.own,
				Authentication: &v1beta1.AuthenticationConfig{Type: v1beta1.AuthenticationOIDC, OIDCProviders: []v1beta1.OIDCProvider{provider}},
			}
			plane.Topology.Proxy = c.management
			var got string
			for _, issuer := range egressOf(t, plane).Issuers {
				got += issuer.Proxy
			}
			authentication := string(workloadOf(t, plane, v1beta1.KubeAPIServer).Files["authentication.yaml"].Data)
			if relayed := strings.Contains(authentication, egress.DiscoveryPath(0)); got != c.want || relayed != (c.want != "") {
				t.Errorf("the proxy is %q, want %q; the API server asks the relay: %t", got, c.want, relayed)
			}
		})
	}
}

func TestOpenShiftsServersCallOutAsTheyMay(t *testing.T) {
	c := cluster(t, "testdata/openshift.yaml")
	c.Spec.Configuration.Proxy = &v1beta1.ProxyConfig{HTTPSProxy: "http://me:hunter2@proxy:3128"}
	for _, name := range []string{v1beta1.OpenShiftAPIServer, v1beta1.OAuthAPIServer} {
		p := workloadOf(t, c, name).Processes[0]
		if p.Env["HTTPS_PROXY"] != "http://kube-apiserver:8093" || p.Env["HTTP_PROXY"] != p.Env["HTTPS_PROXY"] {
			t.Errorf("%s has the environment %s", name, p.Env)
		}
		Contains(t, p.Env["NO_PROXY"], "etcd:2379", "kube-apiserver:6443")
		if !slices.Contains(p.Connects, 2379) || !slices.Contains(p.Connects, 8093) || slices.Contains(p.Connects, 443) {
			t.Errorf("%s may connect to %v", name, p.Connects)
		}
	}
	Contains(t, fmt.Sprint(egressOf(t, c).Policy.Endpoints), "oauth-apiserver:8443")

	w := workloadOf(t, c, v1beta1.OAuthServer)
	Contains(t, string(w.Files[w.Processes[0].SecretEnv["HTTPS_PROXY"]].Data), "me:hunter2@proxy")
	if shown := fmt.Sprint(w.Processes[0].Env, w.Processes[0].Args(0)); strings.Contains(shown, "hunter2") {
		t.Errorf("the proxy's password is in %s", shown)
	}
}
