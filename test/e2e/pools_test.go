package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func (c cluster) awaitPool(t *testing.T, name, kind string, status metav1.ConditionStatus, words ...string) {
	t.Helper()
	c.AwaitPool(t, c.namespace, name, kind, status, words...)
}

func (c cluster) applyPool(t *testing.T, name, more string) {
	t.Helper()
	c.Management().Apply(t, c.poolYAML(name, more))
}

func (c cluster) poolYAML(name, more string) string {
	if !strings.Contains(more, "release:") {
		more = "release: {image: 'builtin:" + Kubernetes + "'}, " + more
	}
	return fmt.Sprintf("---\n{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {namespace: %s, name: %s}, spec: {clusterName: %s, platform: {type: None}, management: {upgradeType: InPlace}, %s}}\n",
		c.namespace, name, c.name, more)
}

func (c cluster) userData(t *testing.T, pool string, flags ...string) string {
	t.Helper()
	return c.OK(t, append([]string{"create", "ignition", "-n", c.namespace, "--nodepool", pool}, flags...)...)
}

func requireStatus(t *testing.T, what string, want int, userData string, change func(*http.Request, *tls.Config)) {
	t.Helper()
	Eventually(t, func() error {
		if status, body := FetchPayload(t, userData, change); status != want {
			return fmt.Errorf("%s: want %d, have %d %.100s", what, want, status, body)
		}
		return nil
	})
}

func TestTheIgnitionServerAndItsTokens(t *testing.T) {
	t.Parallel()
	c, other := declare(t, shared(t), "ignited"), declare(t, shared(t), "stranger")
	// The pool comes before its cluster.
	c.put(t, "configmap", "tuned", "config", "{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, spec: {kubeletConfig: {maxPods: 250}}}")
	c.applyPool(t, "p", "replicas: 1, config: [{name: tuned}], tuningConfig: [{name: a}], taints: [{key: a, effect: NoSchedule}]")
	c.awaitPool(t, "p", v1beta1.Ready, metav1.ConditionFalse, "waiting for the HostedCluster ignited")
	c.apply(t, `configuration: {proxy: {httpsProxy: "http://proxy.invalid:3128", noProxy: "a\"b\nC=d"}}`)
	other.apply(t, "networking: {networkType: Other}")
	other.applyPool(t, "p", "")
	guest, otherGuest := c.settled(t), other.settled(t)
	c.awaitPool(t, "p", v1beta1.IgnoredFields, metav1.ConditionTrue, "spec.tuningConfig")
	c.await(t, v1beta1.PodNetworkProvided, metav1.ConditionTrue, "own network", "OVNKubernetes")
	other.await(t, v1beta1.PodNetworkProvided, metav1.ConditionFalse, "install a CNI")
	otherGuest.Run(t, "", "get", "clusterrole/hangar:pod-network").Fails(t, "NotFound")

	first, preview := c.userData(t, "p"), c.userData(t, "p", "--payload")
	Contains(t, first, `"version":"3.2.0"`, "https://"+c.get(t).Status.IgnitionEndpoint+"/ignition", "TargetConfigVersionHash", "proxy.invalid")
	Contains(t, IgnitionFile(t, preview, ignition.ProxyFile), "a\\\"b\nC=d")
	Contains(t, IgnitionFile(t, preview, ignition.KubeletDropIns+"/20-taints.conf"), "NoSchedule")
	Contains(t, IgnitionFile(t, preview, ignition.KubeletDropIns+"/50-custom-000.conf"), `"maxPods":250`)
	c.awaitPool(t, "p", v1beta1.ReachedIgnitionEndpoint, metav1.ConditionFalse, "no machine has fetched")
	if minted := guest.OK(t, "get", "secrets", "-n=kube-system", "-o=name"); minted != "" {
		t.Errorf("a preview minted %s", minted)
	}

	header := func(name, value string) func(*http.Request, *tls.Config) {
		return func(r *http.Request, _ *tls.Config) { r.Header.Set(name, value) }
	}
	at := func(path string) func(*http.Request, *tls.Config) {
		return func(r *http.Request, _ *tls.Config) { r.URL.Path = path }
	}
	othersToken := *Must(ignition.Parse([]byte(other.userData(t, "p"))))(t).Ignition.Config.Merge[0].HTTPHeaders[0].Value
	requireStatus(t, "a suffix", 200, first, at("/ignition-v2"))
	requireStatus(t, "another pool's name", 200, first, header("NodePool", "stranger/p"))
	requireStatus(t, "a wrong path", 404, first, at("/ignition/a"))
	requireStatus(t, "a program that is not the pool's", 404, first, at("/programs/"+c.get(t).Status.Hangar.Running.Release.Programs[0].SHA256))
	requireStatus(t, "no Bearer", 401, first, header("Authorization", "bearer YQ=="))
	requireStatus(t, "bad base64", 401, first, header("Authorization", "Bearer a"))
	requireStatus(t, "an unknown token", 511, first, header("Authorization", "Bearer AA=="))
	requireStatus(t, "another cluster's token", 511, first, header("Authorization", othersToken))
	c.awaitPool(t, "p", v1beta1.Ready, metav1.ConditionFalse, "a machine fetched the configuration at", "has not joined")

	// Neither does one cluster's bootstrap credential open another.
	_, payload := FetchPayload(t, first, nil)
	bootstrap := credential{token: regexp.MustCompile(`token: (\S+)`).FindStringSubmatch(IgnitionFile(t, payload, ignition.BootstrapFile))[1]}
	if own, others := request(t, guest.Config(t).Host+"/api", bootstrap), request(t, otherGuest.Config(t).Host+"/api", bootstrap); own != 200 || others != 401 {
		t.Errorf("its own cluster answers %d, and the other %d", own, others)
	}

	// A lasting token is revoked with its Secret. The same Secret in another namespace opens nothing.
	made := c.Run(t, "create", "ignition", "-n", c.namespace, "--nodepool=p", "--ttl=24h")
	lasting, secret := made.OK(t), regexp.MustCompile(`p-token-\w+`).FindString(made.Stderr)
	requireStatus(t, "a lasting token", 200, lasting, nil)
	c.Management().Run(t, strings.Replace(c.kubectl(t, "get", "secret", secret, "-o=json"), `"namespace": "ignited"`, `"namespace": "stranger"`, 1), "create", "-f-").OK(t)
	c.kubectl(t, "delete", "secret", secret)
	requireStatus(t, "a revoked token", 511, lasting, nil)

	// Time is moved on by dating the Secret back.
	plane := c.get(t).Status.Hangar.Namespace
	tokens := "secret/token-p-" + c.Pool(t, c.namespace, "p").Status.Hangar.ConfigHash
	backdate := func(annotation string, by time.Duration) {
		c.Management().OK(t, "annotate", "--overwrite", "-n", plane, tokens, "hypershift.openshift.io/"+annotation+"="+time.Now().Add(-by).Format(time.RFC3339))
	}
	next := func(last string) (fresh string) {
		Eventually(t, func() error {
			if fresh = c.userData(t, "p"); fresh == last {
				return errors.New("the user data is the same")
			}
			return nil
		})
		return fresh
	}
	backdate("last-token-generation-time", 6*time.Hour)
	second := next(first)
	requireStatus(t, "the token before", 200, first, nil)
	backdate("last-token-generation-time", 6*time.Hour)
	third := next(second)
	requireStatus(t, "the token before that", 511, first, nil)
	backdate("last-token-generation-time", 12*time.Hour)
	fourth := next(third)
	requireStatus(t, "a token that ran out while nobody rotated it", 511, third, nil)

	c.patch(t, "{configuration: null}")
	requireStatus(t, "the new configuration's token", 200, next(fourth), nil)
	if _, payload := FetchPayload(t, fourth, nil); IgnitionFile(t, payload, ignition.ProxyFile) != "" {
		t.Error("a superseded token does not give the present configuration")
	}
	backdate("ignition-token-expiration-timestamp", time.Second)
	c.Management().OK(t, "wait", "--for=delete", "-n", plane, tokens)
	requireStatus(t, "a retired token", 511, fourth, nil)

	// One pool goes before its cluster, and one after.
	c.OK(t, "destroy", "nodepool", "none", "-n", c.namespace, "--name=p")
	if left := c.Management().OK(t, "get", "secrets", "-n", plane, "-o=name") + c.kubectl(t, "get", "secrets", "-o=name") + guest.OK(t, "get", "secrets", "-A", "-o=name"); strings.Contains(left, "token") || strings.Contains(left, "user-data") {
		t.Errorf("left:\n%s", left)
	}
	other.hangar(t, "destroy", "cluster").OK(t)
	other.applyPool(t, "late", "")
	other.awaitPool(t, "late", v1beta1.Ready, metav1.ConditionFalse, "waiting for the HostedCluster")
	other.OK(t, "destroy", "nodepool", "-n", other.namespace, "late")
}
