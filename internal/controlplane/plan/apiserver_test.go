package plan_test

import (
	"encoding/json"
	"slices"
	"testing"

	"k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func plannedWorkload(t *testing.T, c plan.Cluster, name string) workload.Workload {
	t.Helper()
	workloads := Must(plan.Plan(c))(t)
	return workloads[slices.IndexFunc(workloads, func(w workload.Workload) bool { return w.Name == name })]
}

func TestListsKeepHangarsEntries(t *testing.T) {
	const api, controllers = v1beta1.KubeAPIServer, v1beta1.KubeControllerManager
	const restrict = "autoscaling.openshift.io/ManagementCPUsOverride,authorization.openshift.io/RestrictSubjectBindings"
	for name, tc := range map[string]struct{ spec, component, flag, extra, want string }{
		"a further plugin":         {"plain", api, "enable-admission-plugins", "AlwaysPullImages", "AlwaysPullImages,NodeRestriction"},
		"spaces and a repeat":      {"plain", api, "enable-admission-plugins", "NodeRestriction, AlwaysPullImages\n", "NodeRestriction,AlwaysPullImages"},
		"an empty list":            {"plain", api, "enable-admission-plugins", "", "NodeRestriction"},
		"a stored spec's guard":    {"plain", api, "disable-admission-plugins", "NodeRestriction,Priority", "Priority"},
		"a further audience":       {"plain", api, "api-audiences", "vault", "vault,https://kubernetes.default.svc"},
		"a preferred address":      {"plain", api, "kubelet-preferred-address-types", "Hostname", "Hostname,InternalIP,ExternalIP"},
		"a controller less":        {"plain", controllers, "controllers", "-ttl", "-ttl,*,bootstrapsigner,tokencleaner"},
		"a further origin":         {"tuned", api, "cors-allowed-origins", "c", `"a{1,2}",b,c`},
		"a plugin on OpenShift":    {"openshift", api, "enable-admission-plugins", "AlwaysPullImages", "AlwaysPullImages,NodeRestriction"},
		"one less on OpenShift":    {"openshift-spare", api, "disable-admission-plugins", "Priority", "Priority," + restrict},
		"what is no list replaces": {"plain", controllers, "kube-api-qps", "50", "50"},
	} {
		t.Run(name, func(t *testing.T) {
			c := cluster(t, "testdata/"+tc.spec+".yaml")
			c.Spec.Hangar.Components = []v1beta1.ComponentSpec{{Name: tc.component, ExtraArgs: map[string]string{tc.flag: tc.extra}}}
			if got := plannedWorkload(t, c, tc.component).Processes[0].Flags[tc.flag]; got != tc.want {
				t.Errorf("--%s is %q, want %q", tc.flag, got, tc.want)
			}
		})
	}
}

func TestDiscoveryNamesAddressesThatServe(t *testing.T) {
	for issuer, keys := range map[string]string{
		"https://kubernetes.default.svc":   "https://kubernetes.default.svc/openid/v1/jwks",
		"https://issuer.example.com/demo/": "https://issuer.example.com/demo/openid/v1/jwks",
		"http://issuer.example.com":        "https://kubernetes.default.svc/openid/v1/jwks",
	} {
		c := cluster(t, "testdata/plain.yaml")
		c.Spec.IssuerURL = issuer
		flags := plannedWorkload(t, c, v1beta1.KubeAPIServer).Processes[0].Flags
		if flags["service-account-jwks-uri"] != keys || flags["external-hostname"] != "api.example.com:443" {
			t.Errorf("%s: the keys are at %s, and the server at %s", issuer, flags["service-account-jwks-uri"], flags["external-hostname"])
		}
	}
}

// The API server's own evaluator says what the planned policy records.
func TestAnAuditPolicyNeverRecordsCredentials(t *testing.T) {
	const none, metadata, bodies = audit.LevelNone, audit.LevelMetadata, audit.LevelRequestResponse
	requests := []authorizer.AttributesRecord{
		{Resource: "secrets", Namespace: "a", Name: "one"},
		{Resource: "secrets", Namespace: "b", Name: "two"},
		{Resource: "serviceaccounts", Subresource: "token", Namespace: "a"},
		{Resource: "tokenreviews", APIGroup: "authentication.k8s.io"},
		{Resource: "configmaps", Namespace: "a"},
	}
	for rules, want := range map[string][]audit.Level{
		"{level: RequestResponse}":                                                          {metadata, metadata, metadata, metadata, bodies},
		"{level: RequestResponse, namespaces: [a]}":                                         {metadata, none, metadata, none, bodies},
		"{level: None, resources: [{resources: [secrets]}]}, {level: RequestResponse}":      {none, none, metadata, metadata, bodies},
		"{level: RequestResponse, resources: [{group: ''}]}":                                {metadata, metadata, metadata, none, bodies},
		"{level: Request, resources: [{resources: ['*/token', 'secrets/*']}]}":              {metadata, metadata, metadata, none, none},
		"{level: Request, resources: [{resources: [secrets], resourceNames: [two]}]}":       {none, metadata, none, none, none},
		"{level: RequestResponse, resources: [{resources: [configmaps, serviceaccounts]}]}": {none, none, none, none, bodies},
	} {
		t.Run(rules, func(t *testing.T) {
			c := cluster(t, "testdata/plain.yaml")
			c.Inputs.Files.AuditPolicy = []byte("{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [" + rules + "]}")
			planned := plannedWorkload(t, c, v1beta1.KubeAPIServer).Files["audit-policy.yaml"].Data
			evaluator := policy.NewPolicyRuleEvaluator(Must(policy.LoadPolicyFromBytes(planned))(t))
			var got []audit.Level
			for _, request := range requests {
				request.ResourceRequest, request.User = true, &user.DefaultInfo{}
				got = append(got, evaluator.EvaluatePolicyRule(request).Level)
			}
			if !slices.Equal(got, want) {
				t.Errorf("recorded %v, want %v", got, want)
			}
		})
	}
}

func TestASchedulerConfigKeepsHangarsWiring(t *testing.T) {
	c := cluster(t, "testdata/plain.yaml")
	c.Inputs.Files.SchedulerConfig = []byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}, parallelism: 3}`)
	planned := plannedWorkload(t, c, v1beta1.KubeScheduler).Files["config.json"].Data
	Contains(t, string(planned), `"kubeconfig": "files/kubeconfig"`, `"enableProfiling": false`, `"parallelism": 3`)
}

func TestOpenShiftKeepsItsAdmissionConfigBesideTheUsers(t *testing.T) {
	c := cluster(t, "testdata/openshift.yaml")
	c.Inputs.Files.AdmissionConfig = []byte(`{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration,
plugins: [{name: EventRateLimit, configuration: {limits: [{type: Server}]}}]}`)
	planned := plannedWorkload(t, c, v1beta1.KubeAPIServer).Files["config.json"].Data
	Contains(t, string(planned), `"type": "Server"`, "network.openshift.io/ExternalIPRanger", "PodSecurity")
}

func TestEtcdEndpointsLoseTheirSpaces(t *testing.T) {
	c := cluster(t, "testdata/openshift.yaml")
	c.Spec.Etcd = v1beta1.EtcdSpec{ManagementType: v1beta1.Unmanaged, Unmanaged: &v1beta1.UnmanagedEtcdSpec{Endpoint: "https://a:1, https://b:2 "}}
	if got := plannedWorkload(t, c, v1beta1.KubeAPIServer).Processes[0].Flags["etcd-servers"]; got != "https://a:1,https://b:2" {
		t.Errorf("--etcd-servers is %q", got)
	}
	var config struct{ StorageConfig struct{ URLs []string } }
	Check(t, json.Unmarshal(plannedWorkload(t, c, v1beta1.OpenShiftAPIServer).Files["config.json"].Data, &config))
	if got := config.StorageConfig.URLs; !slices.Equal(got, []string{"https://a:1", "https://b:2"}) {
		t.Errorf("openshift-apiserver has %q", got)
	}
}

func TestTheOperatorCallsAControlPlaneDirectly(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid:3128")
	t.Setenv("NO_PROXY", "other.invalid")
	config := cluster(t, "testdata/plain.yaml").OperatorConfig()
	if config.Proxy == nil || Must(config.Proxy(nil))(t) != nil {
		t.Error("the environment's proxy is used")
	}
}
