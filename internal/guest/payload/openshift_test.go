package payload

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	runtime "github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/apiserver"
	. "github.com/hangar-project/hangar/test/framework"
)

const shiftSpec = `
platform: {type: OpenStack, openstack: {identityRef: {name: cloud, cloudName: mine}}}
clusterID: 123e4567-e89b-12d3-a456-426614174000
infraID: shift-1
issuerURL: https://kubernetes.default.svc
networking: {networkType: OVNKubernetes, clusterNetwork: [{cidr: 10.132.0.0/14}], serviceNetwork: [{cidr: 172.31.0.0/16}]}
operatorConfiguration: {ingressOperator: {endpointPublishingStrategy: {type: NodePortService}}}
configuration:
  apiServer: {tlsSecurityProfile: {type: Intermediate}}
  operatorhub: {disableAllDefaultSources: true}
  authentication:
    type: OIDC
    oidcProviders:
    - name: sso
      issuer: {issuerURL: "https://sso.invalid", audiences: [console]}
      oidcClients: [{componentName: console, componentNamespace: openshift-console, clientID: console, clientSecret: {name: client}}]
hangar: {id: "0123456789ab", domain: shift.invalid, cloudControllerManager: {release: a, program: {name: a}}, capabilities: {enabled: [Storage]}}`

// realPayload has those of a version's manifests that Hangar's own objects depend on, and its ClusterOperators.
func realPayload(t *testing.T, minor string) manifests.Manifests {
	files := manifests.Files{}
	for _, path := range Data(t, "full-payload/"+minor+"/*/*.yaml") {
		text := Must(os.ReadFile(path))(t)
		if !bytes.Contains(text, []byte("{{.ReleaseImage}}")) {
			files["release-manifests/"+filepath.Base(path)] = bytes.ReplaceAll(text, []byte("0.0.1-snapshot"), []byte(minor+".0"))
		}
	}
	kinds := strings.Fields(`APIServer Authentication Build CloudCredential ClusterOperator ClusterVersion Config DNS FeatureGate Image
		Infrastructure Ingress IngressController Network OperatorHub OperatorPKI Project PrometheusRule Proxy ServiceMonitor`)
	return slices.DeleteFunc(Must(files.Parse())(t), func(m manifests.Manifest) bool {
		if defined := (manifests.Manifests{m}).Kinds(); len(defined) > 0 {
			return !slices.Contains(kinds, defined[0].Kind) && !slices.Contains(openshift.NeededDefinitions(), m.GetName())
		}
		ofConfig := m.ID().Group == manifests.ConfigGroup && slices.Contains(kinds, m.GetKind())
		return !ofConfig && m.GetKind() != "Namespace" && !strings.HasPrefix(m.GetName(), "admin-") &&
			(m.GetKind() != "Deployment" || m.GetName() != "network-operator" && m.GetName() != "marketplace-operator")
	})
}

// A shift is an OpenShift cluster on upstream's API server.
type shift struct {
	*world
	cluster  plan.Cluster
	payloads map[string]manifests.Manifests
}

func (s *shift) moveTo(minor string) {
	c, all := &s.cluster, s.payloads[minor]
	c.Release = v1beta1.PinnedRelease{
		Image: minor, Version: minor + ".0", Payload: minor,
		Capabilities: append(all.Known(), addons.PodNetwork, clusterspec.OVN), FeatureSets: all.FeatureSets(4),
		Images:   map[string]string{release.TokenMinterImage: "minter.invalid/a"},
		Programs: []v1beta1.Program{{Name: v1beta1.OpenShiftAPIServer}, {Name: v1beta1.OLMProgram}, {Name: v1beta1.PackageServer}},
	}
	c.Spec.Hangar.Release, c.Distribution = c.Release, distro.Of(c.Release)
	config := s.target.Config
	s.target = TargetOf(*c, v1beta1.RunningRelease{ReleaseImage: minor, Release: c.Release})
	s.target.Config = config
	// No server is behind these.
	isAPI := func(o metav1.Object) bool { return manifestOf(o).GetKind() == "APIService" }
	s.target.OpenShift.Foundation = slices.DeleteFunc(s.target.OpenShift.Foundation, isAPI)
	s.target.OpenShift.Others = slices.DeleteFunc(s.target.OpenShift.Others, isAPI)
}

// find takes an object as "APIVERSION KIND [NAMESPACE/]NAME".
func (s *shift) find(name string) (*unstructured.Unstructured, error) {
	words, u := strings.Fields(name), &unstructured.Unstructured{}
	u.SetAPIVersion(strings.Replace(words[0], "~", ".openshift.io/v1", 1))
	u.SetKind(words[1])
	namespace, object := filepath.Split(words[2])
	return u, s.client.Get(s.Context(), client.ObjectKey{Namespace: strings.TrimSuffix(namespace, "/"), Name: object}, u)
}

func (s *shift) holds(name string, words ...string) {
	s.Helper()
	s.until(func() error {
		live, err := s.find(name)
		text := string(Must(yaml.Marshal(live))(s))
		if err == nil && slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			return fmt.Errorf("want %q in\n%s", words, text)
		}
		return err
	})
}

func (s *shift) change(name, patch string) error {
	return s.client.Patch(s.Context(), Must(s.find(name))(s), mergePatch(s, patch))
}

// complete reports for each operator that runs on workers.
func (s *shift) complete(minor string) {
	s.Helper()
	for _, m := range s.target.Selector.Select(s.payloads[minor]) {
		if m.GetKind() != "ClusterOperator" || m.Deletes() {
			continue
		}
		name := "config~ ClusterOperator " + m.GetName()
		s.holds(name)
		versions, _, _ := unstructured.NestedSlice(m.Object, "status", "versions")
		const at = "lastTransitionTime: '2026-01-01T00:00:00Z'"
		status := fmt.Sprintf("status:\n  conditions: [{type: Available, status: 'True', %[1]s}, {type: Degraded, status: 'False', %[1]s}]\n  versions: %s",
			at, Must(yaml.YAMLToJSON(Must(yaml.Marshal(versions))(s)))(s))
		Check(s, s.client.Status().Patch(s.Context(), Must(s.find(name))(s), mergePatch(s, status)))
	}
	s.await(v1beta1.ClusterVersionProgressing, false, minor+".0")
}

func (s *shift) hasWhatOperatorsExpect(version string) {
	for name, words := range map[string][]string{
		"config~ Authentication cluster":                                 {"type: OIDC", "serviceAccountIssuer", "hangar-oidc-client-0", "hangar-oidc-ca"},
		"config~ APIServer cluster":                                      {"type: Intermediate"},
		"config~ OperatorHub cluster":                                    {"disableAllDefaultSources: true"},
		"config~ Image cluster":                                          {"hangar-registry-cas"},
		"config~ Network cluster":                                        {"networkType: Hangar"},
		"config~ Infrastructure cluster":                                 {"platform: OpenStack", "UserManaged", "cloud-provider-config"},
		"config~ FeatureGate cluster":                                    {"version: " + version},
		"operator~ Network cluster":                                      {"disableMultiNetwork: true"},
		"operator~ CloudCredential cluster":                              {"credentialsMode: Manual"},
		"operator~ IngressController openshift-ingress-operator/default": {"NodePortService"},
		"imageregistry.operator~ Config cluster":                         {"managementState: Managed", "emptyDir"},

		"config~ ClusterOperator kube-apiserver":                           {"version: " + version, "reason: Hosted"},
		"config~ ClusterOperator kube-controller-manager":                  {"version: " + version},
		"config~ ClusterOperator kube-scheduler":                           {"version: " + version},
		"config~ ClusterOperator openshift-apiserver":                      {"version: " + version},
		"config~ ClusterOperator openshift-controller-manager":             {"version: " + version},
		"config~ ClusterOperator operator-lifecycle-manager-packageserver": {"version: " + version},

		"apps/v1 Deployment openshift-marketplace/marketplace-operator": {"-defaultsDir=/var/run/hangar", "-clusterOperatorName"},

		"v1 Namespace kube-system":                        {"enforce: privileged"},
		"v1 Namespace openshift-infra":                    {"enforce: privileged"},
		"v1 Namespace openshift-kube-apiserver":           {"cluster-monitoring"},
		"v1 Namespace openshift-ingress":                  nil,
		"v1 Namespace openshift-route-controller-manager": nil,

		"v1 ConfigMap openshift-config-managed/kubelet-serving-ca":            {"BEGIN CERTIFICATE"},
		"v1 ConfigMap openshift-config-managed/kube-cloud-config":             {"cloud.conf"},
		"v1 ConfigMap openshift-config/cloud-provider-config":                 {"cloud.conf"},
		"v1 ConfigMap openshift-config/openshift-install":                     {"invoker: hangar"},
		"v1 ConfigMap openshift-config/hangar-registry-cas":                   {"registry.invalid"},
		"v1 ConfigMap openshift-config/hangar-oidc-ca":                        {"ca-bundle.crt"},
		"v1 ConfigMap openshift-controller-manager/openshift-service-ca":      {"inject-cabundle"},
		"v1 ConfigMap openshift-controller-manager/openshift-user-ca":         {"inject-trusted-cabundle"},
		"v1 ConfigMap openshift-network-operator/network-node-identity":       {`enabled: "false"`},
		"v1 Secret openshift/pull-secret":                                     nil,
		"v1 Secret openshift-config/hangar-oidc-client-0":                     {"clientSecret"},
		"v1 Secret openshift-cluster-csi-drivers/openstack-cloud-credentials": {"clouds.yaml"},
		"v1 Service default/packageserver":                                    nil,
		"v1 ServiceAccount openshift-infra/pv-recycler-controller":            nil,

		"rbac.authorization.k8s.io/v1 ClusterRole hangar:ingress-to-route-controller":                               {"routes/custom-host"},
		"rbac.authorization.k8s.io/v1 ClusterRole hangar:openshift-apiserver":                                       {"resources:\n  - '*'\n  verbs:\n  - list\n  - watch"},
		"rbac.authorization.k8s.io/v1 ClusterRole hangar:pod-network":                                               nil,
		"rbac.authorization.k8s.io/v1 RoleBinding kube-system/authentication-reader-for-authenticated-users":        nil,
		"rbac.authorization.k8s.io/v1 RoleBinding openshift-config-managed/system:openshift:oauth-servercert-trust": nil,
		"apiextensions.k8s.io/v1 CustomResourceDefinition apirequestcounts.apiserver.openshift.io":                  nil,
		"monitoring.coreos.com/v1 ServiceMonitor openshift-kube-apiserver/openshift-kube-apiserver":                 nil,
		"monitoring.coreos.com/v1 PrometheusRule openshift-kube-apiserver/api-usage":                                nil,
		"monitoring.coreos.com/v1 PrometheusRule openshift-kube-apiserver/podsecurity":                              nil,
	} {
		s.holds(name, words...)
	}
	s.await(v1beta1.ClusterVersionSucceeding, true, "no manifest fails")
}

func newShift(t *testing.T) *shift {
	payloads := map[string]manifests.Manifests{}
	for _, minor := range []string{"4.19", "4.20", "4.21"} {
		payloads[minor] = realPayload(t, minor)
	}
	server := Must(apiserver.Start(t.Context(), filepath.Join(KubernetesDir(t, Kubernetes), "kube-apiserver")))(t)
	t.Cleanup(server.Stop)
	w := &world{T: t, client: Must(client.New(server.Config, client.Options{}))(t), clock: clocktesting.NewFakeClock(time.Now())}
	w.runner = async.NewRunner(t.Context(), w.clock, func(string) {})
	w.load = func(_ context.Context, minor string) (manifests.Manifests, error) { return payloads[minor], nil }
	w.target.Config = rest.CopyConfig(server.Config)
	w.target.Config.Impersonate = rest.ImpersonationConfig{UserName: pki.OperatorUser, Groups: []string{plan.AdminGroup}}

	c := plan.Cluster{Spec: &v1beta1.HostedControlPlaneSpec{}, PKI: Must(pki.New("id", time.Now()))(t)}
	Check(t, yaml.UnmarshalStrict([]byte(shiftSpec), c.Spec))
	c.Topology.PlacesFiles = true
	c.Topology.Published = map[runtime.PortID]runtime.Address{plan.APIPort(): {Host: "api.invalid", Port: 6443}}
	c.Inputs.IssuerCAs = map[string][]byte{"sso": c.PKI.Trust(pki.ServingCA)}
	c.Inputs.RegistryCAs = map[string][]byte{"registry.invalid": c.PKI.Trust(pki.ServingCA)}
	c.Inputs.ClientSecrets = map[string][]byte{"client": []byte("secret")}
	c.Inputs.Cloud = map[string][]byte{"clouds.yaml": []byte(
		"clouds: {mine: {auth_type: v3applicationcredential, auth: {auth_url: 'https://cloud.invalid/v3', application_credential_id: a, application_credential_secret: b}}}")}
	return &shift{w, c, payloads}
}

// TestOpenShift is one story, from 4.19 to 4.21. The real CRDs of each version judge Hangar's objects.
func TestOpenShift(t *testing.T) {
	s := newShift(t)
	s.moveTo("4.19")
	s.hasWhatOperatorsExpect("4.19.0")

	s.holds("config~ ClusterOperator console")
	Check(t, s.client.Status().Patch(t.Context(), Must(s.find("config~ ClusterOperator console"))(t), mergePatch(t,
		`status: {conditions: [{type: Available, status: "False", message: "no\n\e[2Jroute", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)))
	s.until(func() error {
		if said := fmt.Sprint(s.report.Operators); !strings.Contains(said, "{console no [2Jroute create the DNS record") ||
			!strings.Contains(said, "{dns it has not reported yet it runs on the workers") || strings.Contains(said, "kube-scheduler") {
			return fmt.Errorf("the operators are %s", said)
		}
		return nil
	})
	s.complete("4.19")

	const ack = "ack-4.19-admissionregistration-v1beta1-api-removals-in-4.20"
	s.await(v1beta1.ClusterVersionUpgradeable, false, ack, "openshift-config/admin-acks")
	Check(t, s.change("v1 ConfigMap openshift-config/admin-acks", "data: {"+ack+": 'true'}"))
	s.await(v1beta1.ClusterVersionUpgradeable, true)

	for _, refused := range [][2]string{
		{"OperatorHub", "disableAllDefaultSources: false"}, {"Ingress", "domain: other.invalid"}, {"APIServer", "audit: {profile: None}"},
	} {
		ErrorContains(t, s.change("config~ "+refused[0]+" cluster", "spec: {"+refused[1]+"}"), "comes from the HostedCluster")
	}
	ErrorContains(t, s.client.Delete(t.Context(), Must(s.find("config~ DNS cluster"))(t)), "comes from the HostedCluster")
	Check(t, s.change("config~ Ingress cluster", "spec: {appsDomain: mine.invalid}"))
	Check(t, s.change("config~ Project cluster", "spec: {projectRequestMessage: ask us}"))
	s.until(func() error {
		if message := openshift.ReadObserved(s.report.Observed).Project.Message; message != "ask us" {
			return fmt.Errorf("the control plane is told %q", message)
		}
		return nil
	})

	for _, step := range [][2]string{{"4.19", "4.20"}, {"4.20", "4.21"}} {
		from, to := step[0], step[1]
		s.moveTo(to)
		s.holds("config~ FeatureGate cluster", "version: "+to, "version: "+from)
		s.complete(to)
		s.hasWhatOperatorsExpect(to + ".0")
	}
	if gates := string(Must(yaml.Marshal(Must(s.find("config~ FeatureGate cluster"))(t).Object["status"]))(t)); strings.Contains(gates, "version: 4.19") {
		t.Error("the gates of 4.19 are kept after 4.20 was completed")
	}
}

func TestOVNKubernetes(t *testing.T) {
	s := newShift(t)
	spec := s.cluster.Spec
	spec.Hangar.Capabilities.Enabled = append(spec.Hangar.Capabilities.Enabled, clusterspec.OVN)
	spec.OperatorConfiguration.Raw = []byte(`{"clusterNetworkOperator": {"ovnKubernetesConfig": {"mtu": 1300}}}`)
	s.moveTo("4.21")
	const own = openshift.OVNNamespace + "/"
	for name, words := range map[string][]string{
		"config~ Network cluster":   {"networkType: OVNKubernetes"},
		"operator~ Network cluster": {"mtu: 1300"},
		"apps/v1 Deployment openshift-network-operator/network-operator": {
			"--extra-clusters=management=", "name: HYPERSHIFT", "minter.invalid/a", "name: OVN_IMAGE", "hostNetwork: true",
		},
		"hypershift.openshift.io/v1beta1 HostedControlPlane " + own + "hangar": {"advertiseAddress: 172.20.0.1", "status: {}"},
		"network.operator~ OperatorPKI " + own + "ovn-control-plane-metrics":   nil,
		"v1 ConfigMap openshift-network-operator/hangar":                       {"https://172.20.0.1:6443"},
		"v1 Secret " + own + "service-network-admin-kubeconfig":                {"kubeconfig:", "token-minter"},
		"v1 Secret " + own + "root-ca":                                         {"ca.crt"},
		"v1 Secret " + own + "cloud-network-config-controller-creds":           {"clouds.yaml"},

		"admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration hangar-multus": {"name: multus-admission-controller"},
	} {
		s.holds(name, words...)
	}
	s.await(v1beta1.ClusterVersionSucceeding, true, "no manifest fails")

	// What is the operator's to make, Hangar only adds to.
	const service = "v1 Service " + own + "multus-admission-controller"
	theirs, err := s.find(service)
	if !apierrors.IsNotFound(err) {
		t.Fatal("Hangar made the operator's Service:", err)
	}
	Check(t, yaml.Unmarshal([]byte("{apiVersion: v1, kind: Service, spec: {ports: [{port: 443}]}, "+
		"metadata: {namespace: "+openshift.OVNNamespace+", name: multus-admission-controller}}"), theirs))
	Check(t, s.client.Create(t.Context(), theirs))
	s.holds(service, "port: 443", "serving-cert-secret-name")
}
