package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
)

func troublesReachTheConditions(t *testing.T) {
	t.Parallel()
	locked := Image(t, runtime.GOARCH, Layer{"a": "a"})
	release := releaseOf(t, somewhere(t), "1.34.3-hollow", locked)
	cases := map[string]struct {
		spec  string
		words []string
	}{
		"classless": {
			"etcd: {managementType: Managed, managed: {storage: {type: PersistentVolume, " +
				"persistentVolume: {storageClassName: fast}}}}",
			[]string{"etcd has no volume", `no StorageClass "fast"`},
		},
		"homeless": {
			"nodeSelector: {pool: none}", []string{"etcd cannot be scheduled", "didn't match Pod's node affinity/selector"},
		},
		"nameless": {
			"services: [{service: APIServer, servicePublishingStrategy: {type: Route}}]", []string{"--gateway-domain"},
		},
		"forbidden": {"release: {image: 'elsewhere.invalid/release:1'}", []string{"not among the releases", "builtin"}},
		"laid-out":  {"release: {image: 'oci:/var/run/secrets'}", []string{"pods cannot run from an OCI layout"}},
		"imageless": {
			"release: {image: '" + release + "'}", []string{"kube-apiserver cannot pull its image on the node worker"},
		},
	}
	// The manifest is there for the operator to pin, and the layer that a node needs is not.
	layer := Must(Must(locked.Layers())(t)[0].Digest())(t).Hex
	Check(t, os.RemoveAll(filepath.Join(pods.Storage, "docker/registry/v2/blobs/sha256", layer[:2], layer)))
	clusters := map[string]cluster{}
	for name, tc := range cases {
		clusters[name] = declare(t, running, name)
		clusters[name].apply(t, tc.spec)
	}
	for name, tc := range cases {
		clusters[name].await(t, v1beta1.Degraded, metav1.ConditionTrue, tc.words...)
	}
}

func teamsStayInTheirNamespace(t *testing.T) {
	t.Parallel()
	// Its control plane's usual namespace is kube-system.
	c := declareIn(t, running, "kube", "system")
	other := declare(t, running, "rival")
	other.put(t, "secret generic", "theirs", corev1.DockerConfigJsonKey, PullSecret("a.invalid", "a", "b"))
	c.kubectl(t, "create", "serviceaccount", "team")
	c.kubectl(t, "create", "rolebinding", "team", "--clusterrole", install.TeamRole, "--serviceaccount=kube:team")
	config := Must(clientcmd.LoadFromFile(pods.Kubeconfig))(t)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData = nil
		user.ClientKeyData = nil
		user.Token = strings.TrimSpace(c.kubectl(t, "create", "token", "team"))
	}
	team := c
	team.Hangar = new(*running)
	team.Kubeconfig = WriteFile(t, "kubeconfig", Must(clientcmd.Write(*config))(t))
	team.Env = []string{"KUBECONFIG=" + team.Kubeconfig}

	team.hangar(t, "create", "cluster", "--wait", "--kubernetes-version", Kubernetes).OK(t)
	team.guest(t).OK(t, "get", "namespaces")
	Contains(t, team.userData(t, c.name, "--ttl=1h"), "/ignition")
	team.Run(t, "get", "clusters").Fails(t, "forbidden", "-n", install.TeamRole)
	Contains(t, team.hangar(t, "logs", "kube-apiserver").OK(t), "Serving securely")
	team.hangar(t, "logs", "audit").Fails(t, "forbidden", "administrators")
	status := c.get(t).Status.Hangar
	team.Management().OK(t, "get", "events", "-n", status.Namespace)
	if status.Namespace == "kube-system" {
		t.Fatal("Hangar adopted kube-system")
	}
	for _, args := range [][]string{
		{"get", "secrets", "-n", other.namespace}, {"get", "secrets", "-n", status.Namespace},
		{"get", "secrets", "-n", kube.Namespace}, {"get", "pods", "-n", kube.Namespace},
		{
			"patch", "-n=kube", "hostedcluster/system", "--subresource=status", "--type=merge", "-p",
			"status: {hangar: {namespace: kube-system}}",
		},
	} {
		team.Management().Run(t, "", args...).Fails(t, "orbidden")
	}
	for _, name := range []string{"theirs", "rival/theirs", "../rival/secrets/theirs"} {
		team.patch(t, "{pullSecret: {name: '"+name+"'}}")
		c.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "spec.pullSecret")
	}

	// Not even with the right to make one does a copy of a control plane run, or take the real one with it.
	forged := regexp.MustCompile(`"(uid|resourceVersion)": "[^"]*"`).ReplaceAllString(pods.OK(t, "get", "hcp/system",
		"-n", status.Namespace, "-o=json"), `"$1": ""`)
	pods.Run(t,
		strings.NewReplacer(`"namespace": "`+status.Namespace, `"namespace": "rival`, "kube/system",
			"rival/gone").Replace(forged),
		"create", "-f-").OK(t)
	other.kubectl(t, "wait", "hcp/system", "--for=condition=Available=False", "--timeout=3m")
	other.kubectl(t, "delete", "hcp/system", "--timeout=3m")
	team.guest(t).OK(t, "get", "namespaces")

	team.hangar(t, "destroy", "cluster").OK(t)
	pods.OK(t, "get", "-n=kube-system", "daemonset/coredns")
	if phase := pods.OK(t, "get", "namespace/kube-system", "-o=jsonpath={.status.phase}"); phase != "Active" {
		t.Errorf("kube-system is %s", phase)
	}
}

func lostVolumeIsNotStartedEmpty(t *testing.T) {
	t.Parallel()
	c := declare(t, running, "bereft")
	c.apply(t, "")
	c.settled(t)
	pods.OK(t, "delete", "-n", c.get(t).Status.Hangar.Namespace, "pvc/data-etcd-0", "pod/etcd-0", "--wait=false")
	// Hangar sees the claim gone, or else the one that the StatefulSet makes in its place found empty.
	c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "does not start an empty cluster in its place")
	c.await(t, v1beta1.Available, metav1.ConditionFalse)
}
