package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func configurationIsKept(t *testing.T, admin Kubectl) {
	want := map[string][]string{
		"infrastructure/cluster":                        {"controlPlaneTopology: External", "apiServerURL: " + admin.Config(t).Host},
		"dnses.config.openshift.io/cluster":             {"baseDomain: shift.example.test"},
		"ingresses.config.openshift.io/cluster":         {"domain: apps.shift.example.test"},
		"networks.config.openshift.io/cluster":          {"cidr: 10.132.0.0/14", "networkType: OVNKubernetes", "31000-31099"},
		"proxy/cluster":                                 {"httpsProxy: http://proxy.example.test:3128", "name: user-ca-bundle"},
		"images.config.openshift.io/cluster":            {"plain.example.test"},
		"featuregate/cluster":                           {"version: " + OpenShiftVersion, "enabled:", "disabled:"},
		"imagedigestmirrorset/hangar":                   {"mirror.example.test/a"},
		"secret/pull-secret -n=openshift-config":        {corev1.DockerConfigJsonKey},
		"daemonset/konnectivity-agent -n=kube-system":   {"proxy-agent"},
		"oauthclient/openshift-browser-client":          {"/oauth/token/display"},
		"apiservice/v1.template.openshift.io":           {"name: openshift-apiserver"},
		"clusterrolebinding/hangar:openshift-apiserver": {"system:openshift-apiserver"},
		"configmap/cluster-config-v1 -n=kube-system":    {"install-config"},
	}
	check := func() error {
		for object, words := range want {
			text := admin.Run(t, "", append([]string{"get", "-o=yaml"}, strings.Fields(object)...)...).Stdout
			if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(text, word) }); i >= 0 {
				return fmt.Errorf("%s lacks %q", object, words[i])
			}
		}
		return nil
	}
	Check(t, check())
	admin.OK(t, "patch", "infrastructure/cluster", "--subresource=status", "--type=merge", "-p", "status: {controlPlaneTopology: SingleReplica}")
	admin.Run(t, "", "patch", "proxy/cluster", "--type=merge", "-p", "spec: {httpsProxy: 'http://other.example.test'}").Fails(t, "comes from the HostedCluster")
	admin.Run(t, "", "delete", "imagedigestmirrorset/hangar").Fails(t, "comes from the HostedCluster")
	admin.OK(t, "delete", "oauthclient/openshift-browser-client")
	Eventually(t, check)
}

func (c cluster) settingsTakeEffect(t *testing.T, oc OC) {
	oc.Run(t, "", "create", "service", "nodeport", "outside", "--tcp=80", "--node-port=30000").Fails(t, "31000-31099")
	oc.Run(t, "", "tag", "--source=docker", "other.invalid/app:1", "refused:1").Fails(t, "not allowed by whitelist")
	Contains(t, oc.OK(t, "get", "oauthaccesstokens", "-o=yaml"), "expiresIn: 7200", "inactivityTimeoutSeconds: 36")
	oc.OK(t, "policy", "add-role-to-user", "edit", "developer")
	external := func(address string) Result {
		return oc.Run(t, "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}], externalIPs: ["+address+"]}}", "create", "-f-", "--as=developer", "--dry-run=server")
	}
	external("192.0.2.1").Fails(t, "externalIP is not allowed")
	external("192.0.2.100").OK(t)
	for _, server := range []string{oc.Server, c.oauthServer(t)} {
		shake := func(newest uint16) (net.Conn, error) {
			return (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, ServerName: "named.example.test", MaxVersion: newest}}).DialContext(t.Context(), "tcp", strings.TrimPrefix(server, "https://"))
		}
		conn := Must(shake(tls.VersionTLS13))(t).(*tls.Conn)
		Check(t, errors.Join(conn.ConnectionState().PeerCertificates[0].VerifyHostname("named.example.test"), conn.Close()))
		_, err := shake(tls.VersionTLS12)
		ErrorContains(t, err, "protocol version")
	}
}

// rightsAreNarrow first goes through those of OpenShift's features that work with no node.
func (c cluster) rightsAreNarrow(t *testing.T, oc OC, admin Kubectl) {
	oc.Run(t, `{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: t}, parameters: [{name: NAME, value: made}], objects: [
  {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: "${NAME}"}, spec: {selector: {a: b}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: app.invalid/a}]}}}},
  {apiVersion: build.openshift.io/v1, kind: BuildConfig, metadata: {name: "${NAME}"}, spec: {source: {dockerfile: FROM scratch}, strategy: {dockerStrategy: {}}}},
  {apiVersion: v1, kind: ResourceQuota, metadata: {name: "${NAME}"}, spec: {hard: {openshift.io/imagestreams: "1"}}}]}`, "create", "-f-").OK(t)
	oc.Run(t, oc.OK(t, "process", "t"), "create", "-f-").OK(t)
	oc.OK(t, "start-build", "made")
	oc.OK(t, "create", "clusterresourcequota", "all", "--project-annotation-selector=openshift.io/requester=kube:admin", "--hard=count/routes.route.openshift.io=9")
	oc.OK(t, "wait", "--for=create", "pod/made-1-deploy", "--timeout=2m")
	oc.OK(t, "wait", "--for=jsonpath={.status.used}", "resourcequota/made", "--timeout=2m")
	oc.OK(t, "create", "imagestream", "first")
	oc.Run(t, "", "create", "imagestream", "second").Fails(t, "exceeded quota")
	Contains(t, oc.OK(t, "get", "rolebindings.authorization.openshift.io"), "system:deployers", "system:image-builders", "system:image-pullers")
	Contains(t, oc.OK(t, "adm", "policy", "who-can", "get", "routes"), "system:cluster-admins")
	Contains(t, oc.OK(t, "get", "pod/made-1-deploy", "-o=yaml")+oc.OK(t, "get", "appliedclusterresourcequotas"), "serviceAccountName: deployer", "all")
	c.requireRightsSuffice(t)
	for _, program := range release.OpenShiftPrograms() {
		for _, deed := range []string{"delete nodes", "create secrets", "create pods", "create customresourcedefinitions", "update apiservices"} {
			admin.Run(t, "", append([]string{"auth", "can-i", "--as=" + openshift.User(program)}, strings.Fields(deed)...)...).Fails(t, "no")
		}
	}
	if pods != nil {
		return
	}
	// A tenant's webhook can have the API server call any of these.
	for _, w := range Must(supervisor.Groups(c.Home).Get(c.id(t)))(t).Units {
		if server, _, _ := strings.Cut(strings.TrimPrefix(w.Commands[0].ReadyURL, "https://"), "/"); slices.Contains(release.OpenShiftPrograms(), w.Name) {
			for _, path := range []string{"/metrics", "/debug/pprof/", "/apis/oauth.openshift.io/v1/oauthaccesstokens", "/apis/route.openshift.io/v1/routes"} {
				if status := request(t, "https://"+server+path, credential{}); status != http.StatusForbidden && status != http.StatusUnauthorized {
					t.Errorf("%s answers %s with %d to anyone", w.Name, path, status)
				}
			}
		}
	}
}

func (c cluster) openShiftWorkers(t *testing.T, image string) {
	c.put(t, "configmap", "own", v1beta1.MachineConfigKey, `
{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: motd}, spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/motd, contents: {source: "data:,hello"}}]}}}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, spec: {kubeletConfig: {maxPods: 77}}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: b}, spec: {kubeletConfig: {podPidsLimit: 4242}}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: system}, spec: {kernelArguments: [nosmt], extensions: [usbguard]}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: ContainerRuntimeConfig, metadata: {name: c}, spec: {containerRuntimeConfig: {logLevel: debug}}}`)
	c.applyPool(t, "workers", "release: {image: '"+image+"'}, replicas: 1, config: [{name: own}], taints: [{key: mine, effect: NoSchedule}]")
	c.awaitPool(t, "workers", v1beta1.ValidGeneratedPayload, metav1.ConditionTrue)
	_, payload := FetchPayload(t, c.userData(t, "workers"), nil)
	c.awaitPool(t, "workers", v1beta1.ValidGeneratedPayload, metav1.ConditionTrue, "machine-config-operator")
	validated := Run(t, Command(t, Program(t, "ignition-validate"), WriteFile(t, "worker.ign", payload)))
	t.Logf("ignition-validate takes %d bytes with %d files and units, and says %q", len(payload), len(ignition.Entries(Must(ignition.Parse([]byte(payload)))(t))), validated.OK(t)+validated.Stderr)
	for path, words := range map[string][]string{
		"/etc/systemd/system/kubelet.service":                                  {"/usr/bin/kubelet", "--bootstrap-kubeconfig=/etc/kubernetes/kubeconfig"},
		"/etc/kubernetes/kubeconfig":                                           {c.guest(t).Config(t).Host, "token:", "certificate-authority-data"},
		"/etc/kubernetes/kubelet.conf":                                         {"maxPods: 77", "podPidsLimit: 4242", "172.31.0.10"},
		"/etc/kubernetes/kubelet-ca.crt":                                       {"BEGIN CERTIFICATE"},
		"/var/lib/kubelet/config.json":                                         {"mirror.example.test"},
		"/etc/containers/registries.conf":                                      {"mirror.example.test/a", "plain.example.test"},
		"/etc/mco/proxy.env":                                                   {"proxy.example.test:3128", ".cluster.local"},
		"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt": {"BEGIN CERTIFICATE"},
		"/etc/motd": {"hello"},
		"/etc/ignition-machine-config-encapsulated.json":      {"osImageURL", "@sha256:", "nosmt", "usbguard"},
		"/etc/crio/crio.conf.d/01-ctrcfg-logLevel":            {"debug"},
		"/etc/openshift/kubelet.conf.d/20-hangar-taints.conf": {"mine"},
		"/etc/systemd/system/" + ignition.AgentUnit:           {ignition.AgentProgram},
	} {
		Contains(t, path+": "+IgnitionFile(t, payload, path), words...)
	}
	Contains(t, payload, "ssh-ed25519 AAAA someone")
	c.kubectl(t, "delete", "nodepool/workers")
}
