package openshift

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// TestTheOperators is one story. Each operator runs as the payload's own pod, on a worker with upstream's kubelet.
func TestTheOperators(t *testing.T) {
	w := newWorld(t, "4.21")
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"status names the operators that wait for a worker", w.statusWithoutNodes},
		{"an operator can object to an upgrade through OLM", w.olm},
		{"a worker gets a network", w.network},
		{"the service CA signs", w.serviceCA},
		{"a pod resolves a Service's name", w.dns},
		{"a Route answers", w.ingress},
		{"the marketplace follows the spec", w.marketplace},
		{"the registry stays", w.registry},
		{"the console is set up", w.console},
		{"kubelets trust monitoring", w.monitoring},
		{"the control plane follows the cluster's own configs", w.ownConfigs},
		{"the release completes", w.completes},
		{"the cluster-version-operator misses nothing", w.versionOperator},
	} {
		t.Run(part.name, part.test)
	}
}

func (w *world) statusWithoutNodes(t *testing.T) {
	w.await(t, v1beta1.PodNetworkProvided, metav1.ConditionTrue, "Hangar's own network")
	w.statusSays(t, "✗ service-ca", "Operators that are not Available", "it runs on the workers", "✓ route-controller-manager")
	w.available(t, "kube-apiserver")
	w.has(t, "pods -n=openshift-dns-operator", "phase: Pending")
}

func (w *world) olm(t *testing.T) {
	w.available(t, v1beta1.OLM)
	w.available(t, v1beta1.OLM+"-catalog")
	if onKubernetes() {
		w.has(t, "packagemanifests -A", "kind: List")
	}
	w.guest.Apply(t, `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: old.v1.0.0
  namespace: openshift-operators
  annotations: {operatorframework.io/properties: '{"properties": [{"type": "olm.maxOpenShiftVersion", "value": "4.21"}]}'}
spec: {displayName: Old, installModes: [{type: AllNamespaces, supported: true}], install: {strategy: deployment, spec: {deployments: []}}}`)
	w.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionFalse, "old.v1.0.0")
	w.guest.OK(t, "delete", "clusterserviceversion/old.v1.0.0", "-n=openshift-operators")
	w.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionTrue)
}

func (w *world) network(t *testing.T) {
	// A lab machine may not touch these settings of the kernel.
	w.guest.OK(t, "patch", "network.operator/cluster", "--type=merge", "-p", "spec: {kubeProxyConfig: {proxyArguments: "+
		"{conntrack-max-per-core: ['0'], conntrack-tcp-timeout-established: [0s], conntrack-tcp-timeout-close-wait: [0s]}}}")
	w.join(t)()
	Contains(t, w.machine.Read("lib/kubelet/kubeconfig"), "certificate-authority-data")
	w.guest.Await(t, []string{"get", "network.config/cluster", "-o=jsonpath={.status}"}, "10.132.0.0/14", "172.31.0.0/16", "Hangar")
	w.available(t, "network")
}

func (w *world) serviceCA(t *testing.T) {
	w.available(t, "service-ca")
	w.has(t, "secret/signing-key -n=openshift-service-ca")
	w.guest.Apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: app}}
---
apiVersion: v1
kind: Service
metadata: {namespace: app, name: web, annotations: {service.beta.openshift.io/serving-cert-secret-name: web}}
spec: {selector: {app: web}, ports: [{name: https, port: 8443}]}`)
	w.has(t, "secret/web -n=app", "tls.crt")
	w.guest.Apply(t, `apiVersion: v1
kind: Pod
metadata: {namespace: app, name: web, labels: {app: web}}
spec:
  containers:
  - name: web
    image: openshift/origin-cli:v4.0
    command: [openssl, s_server, -www, -accept, "8443", -cert, /tls/tls.crt, -key, /tls/tls.key]
    volumeMounts: [{name: tls, mountPath: /tls}]
  volumes: [{name: tls, secret: {secretName: web}}]`)
}

func (w *world) dns(t *testing.T) {
	w.available(t, "dns")
	w.has(t, "service/dns-default -n=openshift-dns", "clusterIP: 172.31.0.10")
	address := w.guest.OK(t, "get", "service/web", "-n=app", "-o=jsonpath={.spec.clusterIP}")
	w.guest.Await(t, []string{"exec", "web", "-n=app", "--", "dig", "+short", "+search", "web"}, address)
}

func (w *world) ingress(t *testing.T) {
	w.available(t, "ingress")
	w.has(t, "ingresscontroller/default -n=openshift-ingress-operator", "type: Admitted")
	w.has(t, "configmap/default-ingress-cert -n=openshift-config-managed", "BEGIN CERTIFICATE")
	// The router verifies the pod by the service CA.
	w.guest.Apply(t, `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: app, name: web, annotations: {route.openshift.io/termination: reencrypt}}
spec:
  rules:
  - host: web.`+appsDomain+`
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: https}}}}]}`)
	w.has(t, "routes -n=app", "termination: reencrypt", "type: Admitted")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.guest.OK(t, "get", "configmap/default-ingress-cert", "-n=openshift-config-managed",
		`-o=jsonpath={.data.ca-bundle\.crt}`)))
	browser := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, w.machine.Address+":443")
		},
	}}
	Eventually(t, func() error {
		response, err := browser.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://web."+appsDomain, nil))(t))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
	w.guest.Await(t, []string{"get", "ingresscontroller/default", "-n=openshift-ingress-operator",
		`-o=jsonpath={.status.conditions[?(@.type=="CanaryChecksSucceeding")].status}`}, "True")
}

func (w *world) marketplace(t *testing.T) {
	w.available(t, "marketplace")
	w.has(t, "catalogsources -n=openshift-marketplace", "redhat-operators", "certified-operators", "community-operators")
	w.guest.Await(t, []string{"get", "pods", "-n=openshift-marketplace", "-l=olm.catalogSource=redhat-operators", "-o=wide"}, w.machine.Name)
	w.patch(t, "{configuration: {operatorhub: {disableAllDefaultSources: true}}}")
	w.has(t, "catalogsources -n=openshift-marketplace", "items: []")
	Eventually(t, func() error {
		edit := w.guest.Run(t, "", "patch", "operatorhub/cluster", "--dry-run=server", "--type=merge", "-p", "spec: {disableAllDefaultSources: false}")
		if !strings.Contains(edit.Stderr, "comes from the HostedCluster") {
			return errors.New(edit.Stdout + edit.Stderr)
		}
		return nil
	})
}

func (w *world) registry(t *testing.T) {
	w.guest.Await(t, []string{"get", "pods", "-n=openshift-image-registry", "-l=docker-registry=default", "-o=wide"}, w.machine.Name)
	w.has(t, "configs.imageregistry/cluster", "managementState: Managed", "httpSecret:")
}

func (w *world) console(t *testing.T) {
	w.has(t, "configmap/console-config -n=openshift-console")
	w.has(t, "deployment/console -n=openshift-console")
	w.has(t, "oauthclient/console", "https://console-openshift-console."+appsDomain)
}

func (w *world) monitoring(t *testing.T) {
	w.has(t, "secret/metrics-client-certs -n=openshift-monitoring", "tls.crt")
	client := w.guest.OK(t, "get", "secret/metrics-client-certs", "-n=openshift-monitoring", `-o=go-template={{index .data "tls.crt" | base64decode}}`)
	roots := Must(cert.NewPoolFromBytes([]byte(w.machine.Read("etc/kubernetes/hangar-client-ca.crt"))))(t)
	Must(Must(cert.ParseCertsPEM([]byte(client)))(t)[0].Verify(x509.VerifyOptions{
		Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}))(t)
	w.has(t, "configmap/kubelet-serving-ca-bundle -n=openshift-monitoring", "BEGIN CERTIFICATE")
}

func (w *world) ownConfigs(t *testing.T) {
	w.guest.Apply(t, `apiVersion: template.openshift.io/v1
kind: Template
metadata: {namespace: openshift-config, name: projects}
parameters: [{name: PROJECT_NAME}]
objects:
- {apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: "${PROJECT_NAME}"}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}}}`)
	w.guest.OK(t, "patch", "project.config/cluster", "--type=merge", "-p", "spec: {projectRequestTemplate: {name: projects}}")
	w.guest.OK(t, "patch", "build.config/cluster", "--type=merge", "-p", "spec: {buildDefaults: {env: [{name: FROM_CONFIG, value: a}]}}")
	tries := 0
	Eventually(t, func() error {
		tries++
		name := fmt.Sprint("made-", tries)
		w.guest.Run(t, "{apiVersion: project.openshift.io/v1, kind: ProjectRequest, metadata: {name: "+name+"}}", "create", "-f-")
		if r := w.guest.Run(t, "", "get", "networkpolicy/closed", "-n", name); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})
	w.guest.Apply(t, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {namespace: app, name: token, annotations: {kubernetes.io/service-account.name: default}}}`)
	w.has(t, "secret/token -n=app", "service-ca.crt")
	w.statusSays(t, "✓ "+v1beta1.OpenShiftControllerManager)
}

// completes stops the three operators whose operands are not built, and reports for them too.
func (w *world) completes(t *testing.T) {
	for _, namespace := range []string{"openshift-console-operator", "openshift-image-registry", "openshift-monitoring"} {
		w.guest.OK(t, "create", "quota", "none", "--hard=pods=0", "-n", namespace)
		w.guest.OK(t, "delete", "pods", "--all", "--grace-period=1", "-n", namespace)
	}
	for _, operator := range append(unbuilt(), "console", "image-registry", "monitoring") {
		w.standIn(t, operator, OpenShiftVersion)
	}
	w.await(t, v1beta1.ClusterVersionAvailable, metav1.ConditionTrue)
	w.has(t, "clusterversion/version", "state: Completed")
	// By now the cluster has an admission policy with parameters, which the aggregated servers have to watch.
	w.statusSays(t, "✓ "+v1beta1.OAuthAPIServer, "✓ "+v1beta1.OpenShiftAPIServer)
}
