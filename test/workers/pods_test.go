package workers

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// app is a Deployment of one pod with a Service. node may be empty.
func app(name, node string) string {
	return strings.NewReplacer("NAME", name, "NODE", node, "IMAGE", lab.ProbeImage).Replace(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NODE]}]}}]}}
      volumes: [{name: tls, secret: {secretName: tls}}]
      containers: [{name: app, image: IMAGE, args: [serve], volumeMounts: [{name: tls, mountPath: /tls}]}]
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{name: http, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]}
`)
}

func (w *world) podsWork(t *testing.T) {
	ca, pair := Certificate(t, "", "right.default.svc")
	w.guest.OK(t, "create", "secret", "generic", "tls", "--from-file=ca.crt="+WriteFile(t, "ca", ca), "--from-file=tls.crt="+WriteFile(t, "crt", pair.Cert), "--from-file=tls.key="+WriteFile(t, "key", pair.Key))
	w.guest.Apply(t, app("left", "worker1")+"---"+app("right", "worker2"))
	w.guest.OK(t, "wait", "deployments", "--all", "--for=condition=Available", "--timeout=3m")
	if where := w.guest.OK(t, "get", "pods", "-o=jsonpath={.items[*].spec.nodeName}"); where != "worker1 worker2" {
		t.Fatalf("the pods are on %q", where)
	}
	w.talk(t)
	w.guest.OK(t, "create", "rolebinding", "reader", "--clusterrole=view", "--serviceaccount=default:default")
	w.eventually(t, `"name":"right"`, "exec", "deploy/left", "--", "probe", "get", "https://kubernetes.default.svc/api/v1/namespaces/default/services")
}

// talk has one pod call the other by its Service's name, and be seen at its own address.
func (w *world) talk(t *testing.T) {
	t.Helper()
	own := w.guest.OK(t, "get", "pods", "-l=app=left", "-o=jsonpath={.items[0].status.podIP}")
	Contains(t, w.eventually(t, " sees "+net.JoinHostPort(own, ""), "exec", "deploy/left", "--", "probe", "get", "http://right"), "right-")
}

func (w *world) wayBack(t *testing.T) {
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", w.machines[0].Address+":10250"); err == nil {
		t.Fatal("the management side can reach a kubelet directly", conn.Close())
	}
	w.eventually(t, "serving on right-", "logs", "deploy/right")

	address := w.guest.Forward(t, "deploy/right", ":8080")
	Eventually(t, func() error {
		response, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil))(t))
		if err == nil {
			defer response.Body.Close()
			Contains(t, string(Must(io.ReadAll(response.Body))(t)), "right-")
		}
		return err
	})

	w.guest.Apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [podtemplates], operations: [CREATE]}]
  clientConfig:
    service: {namespace: default, name: right, path: /admit}
    caBundle: `+w.guest.OK(t, "get", "secret/tls", `-o=jsonpath={.data.ca\.crt}`))
	Eventually(t, func() error {
		const template = "{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}"
		if said := w.guest.Run(t, template, "create", "--dry-run=server", "-f-").Stderr; !strings.Contains(said, "the webhook in the pod says no") {
			return fmt.Errorf("kubectl said %q", said)
		}
		return nil
	})
}

func (w *world) podsOutlast(t *testing.T) {
	// The kernel's account of the pods' processes, and the kubelet's of the containers.
	running := func() string {
		return w.machines[0].Run(t, "", "pgrep", "-f", "probe serve$").Stdout + w.machines[1].Run(t, "", "pgrep", "-f", "probe serve$").Stdout +
			w.guest.OK(t, "get", "pods", "-o=jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	w.guest.OK(t, "wait", "pods", "--all", "--for=condition=Ready", "--timeout=3m")
	before, rolls := running(), w.countRolls(t)
	w.OK(t, "upgrade", "cluster", "demo", "--kubernetes-version", Kubernetes, "--wait")
	w.talk(t)
	w.OK(t, "down")
	w.OK(t, "up")
	w.talk(t)
	w.guest.OK(t, "rollout", "status", "-n=kube-system", "daemonset/kube-proxy", "--timeout=3m")
	w.await(t, v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 2")
	if after := running(); after != before || strings.Count(before, "containerd://") != 2 {
		t.Errorf("the pods were\n%s\nand are\n%s", before, after)
	}
	rolls.require(t, 0)
}
