package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// movesWithItsWorker takes a cluster from a name that leads to a node port to one that leads to the gateway.
func movesWithItsWorker(t *testing.T) {
	Long(t)
	const old, next = "old." + domain, "next." + domain
	c := declare(t, running, "wanderer")
	machine := lab.Add(t, suite, 7)
	lab.Name(t, pods.Nodes[0].Address, []string{old}, machine)
	c.apply(t,
		"services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: "+old+"}}}]"+
			c.withMirror(t))
	before := c.settled(t)
	c.joinWorker(t, machine, before)

	// That name leads nowhere yet.
	c.patch(t, "{services: [{service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: "+next+"}}}]}")
	c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "stays at its present address", next)
	c.await(t, v1beta1.Available, metav1.ConditionTrue)
	answers(t, before, true)

	lab.Name(t, pods.Nodes[1].Address, []string{next, "konnectivity-" + next, "ignition-" + next}, machine)
	c.await(t, v1beta1.Degraded, metav1.ConditionFalse)
	after := c.settled(t)
	Contains(t, after.Config(t).Host, next)
	Contains(t, machine.Run(t, "", "cat", "/var/lib/kubelet/kubeconfig").OK(t), next)
	answers(t, before, false)
	after.OK(t, "run", "app", "--image", lab.ProbeImage, "--", "serve")
	c.callFromPod(t, after)

	lab.Name(t, "10.77.0.250", []string{next})
	c.await(t, v1beta1.Available, metav1.ConditionFalse, "does not answer at "+next)
	c.destroyAll(t)
}

const webhook = `
{apiVersion: v1, kind: Pod, metadata: {name: hook, labels: {app: hook}}, spec: {volumes: [{name: tls, secret: {secretName: hook}}],
  containers: [{name: hook, image: ` + lab.ProbeImage + `, args: [serve], volumeMounts: [{name: tls, mountPath: /tls}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443, targetPort: 8443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hook}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [CREATE]}]
  clientConfig: {service: {namespace: default, name: hook, path: /admit}, caBundle: %s}
`

// tunnelOutlastsARoll replaces the API server's pods of a cluster that has a worker. No call into it may fail meanwhile.
func (c cluster) tunnelOutlastsARoll(t *testing.T, guest Kubectl) {
	t.Helper()
	ca, pair := Certificate(t, "", "hook.default.svc")
	guest.OK(t, "create", "secret", "generic", "hook", "--from-file=ca.crt="+WriteFile(t, "ca", ca),
		"--from-file=tls.crt="+WriteFile(t, "crt", pair.Cert), "--from-file=tls.key="+WriteFile(t, "key", pair.Key))
	guest.Apply(t, fmt.Sprintf(webhook, guest.OK(t, "get", "secret/hook", `-o=jsonpath={.data.ca\.crt}`)))
	call := func() error {
		for want, args := range map[string][]string{
			"the webhook in the pod says no": {"create", "serviceaccount", "refused", "--dry-run=server"},
			"serving on hook":                {"logs", "hook"},
			"hook sees":                      {"exec", "hook", "--", "probe", "get", "http://127.0.0.1:8080"},
		} {
			if r := guest.Run(t, "", args...); !strings.Contains(r.Stdout+r.Stderr, want) {
				return fmt.Errorf("kubectl %s: %s", args[0], r.Stderr)
			}
		}
		return nil
	}
	const selector = "hangar.dev/workload=kube-apiserver"
	old := c.pods(t, selector)
	Eventually(t, func() error {
		leases := guest.OK(t, "get", "leases", "-n=kube-system", "-l=k8s-app=konnectivity-server", "-o=name")
		if len(strings.Fields(leases)) != len(old) {
			return fmt.Errorf("the servers' Leases are %q", leases)
		}
		return call()
	})

	c.patch(t, "{hangar: {components: [{name: kube-apiserver, extraArgs: {v: '1'}}]}}")
	rounds := 0
	Eventually(t, func() error {
		now := c.pods(t, selector)
		rounds++
		if err := call(); err != nil {
			t.Errorf("in round %d: %v", rounds, err)
		}
		if slices.ContainsFunc(now, func(pod corev1.Pod) bool {
			return slices.ContainsFunc(old, func(before corev1.Pod) bool { return before.UID == pod.UID })
		}) {
			return fmt.Errorf("an old pod is left after %d rounds", rounds)
		}
		return nil
	})
	t.Logf("%d rounds of a webhook, logs and exec while %d pods rolled", rounds, len(old))
	guest.OK(t, "delete", "validatingwebhookconfiguration/hook")
	c.settled(t)
}
