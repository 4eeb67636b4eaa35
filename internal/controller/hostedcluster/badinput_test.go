package hostedcluster_test

import (
	"fmt"
	"os"
	goruntime "runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func TestEachFaultOfTheInputsHasAConditionAndHealsWhenFixed(t *testing.T) {
	env, registry := controllertest.New(t), StartRegistry(t)
	env.PutConfigMap(t, "trust", v1beta1.CABundleKey, string(Must(os.ReadFile(registry.CA))(t)))
	c := env.Cluster(t, "fixed", fmt.Sprintf(`{release: {image: "%s/release:1"}, pullSecret: {name: pull}, additionalTrustBundle: {name: trust}}`, registry.Host))
	// Degraded is what ends the waiting of a command.
	fault := func(kind string, words ...string) {
		t.Helper()
		c.Await(t, kind, controllertest.False, words...)
		c.Await(t, v1beta1.Degraded, controllertest.True, words...)
	}
	pullSecret := func(content string) { env.PutSecret(t, "pull", corev1.DockerConfigJsonKey, content) }

	fault(v1beta1.ValidConfiguration, v1beta1.ReasonSecretNotFound, "spec.pullSecret", "Secret clusters/pull does not exist")
	pullSecret("hunter2")
	fault(v1beta1.ValidConfiguration, v1beta1.ReasonInvalidConfiguration, "spec.pullSecret", "not JSON")
	pullSecret(PullSecret(registry.Host, "tester", "hunter2"))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "unauthorized")
	pullSecret(PullSecret(registry.Host, "tester", registry.Password))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "not found")
	registry.Push(t, "release:1", Image(t, goruntime.GOARCH, Layer{"app": "hello"}))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "is not a release")
	c.Patch(t, "{release: {image: '"+controllertest.Builtin(Kubernetes)+"'}}")
	c.Ready(t)

	var events corev1.EventList
	Check(t, env.Client.List(t.Context(), &events, client.InNamespace(c.Namespace)))
	told := ""
	for _, event := range events.Items {
		told += fmt.Sprintln(event.Type, event.Reason, event.Message)
	}
	Contains(t, told, "Warning "+v1beta1.ReasonSecretNotFound)
	for _, secret := range []string{"hunter2", registry.Password} {
		if strings.Contains(told+env.Log(), secret) {
			t.Error("a password is in an event or in the log")
		}
	}
}

// upstreamOpenShift has OpenShift's components, beside an API server that lacks OpenShift's flag.
func upstreamOpenShift(t *testing.T) string {
	registry := StartQuickRegistry(t)
	push := func(name string, layers ...Layer) string {
		return Push(t, registry+"/"+name+":1", Image(t, goruntime.GOARCH, layers...))
	}
	components := map[string]string{release.Hyperkube: push(release.Hyperkube, Hyperkube(t, Kubernetes))}
	for _, name := range release.OpenShiftPrograms() {
		components[name] = push(name, Layer{"usr/bin/" + name: "#!/bin/sh\n"})
	}
	return push("release", OpenShiftDefinitions(), Layer{release.ReferencesFile: References("4.21.0", components)})
}

func TestRefusedClustersMakeNothingAndCanBeDeleted(t *testing.T) {
	env := controllertest.New(t)
	for _, tc := range []struct {
		name, spec, condition string
		cause                 []string
	}{
		{
			"overlap", "networking: {serviceNetwork: [{cidr: 10.132.0.0/16}]}", v1beta1.ValidConfiguration,
			[]string{"spec.networking.serviceNetwork[0]: 10.132.0.0/16 overlaps clusterNetwork[0] 10.132.0.0/14"},
		},
		{
			"wide", "release: {image: 'builtin:" + OlderKubernetes + "'}\nnetworking: {serviceNetwork: [{cidr: 172.31.0.0/16}, {cidr: 'fd02::/64'}]}",
			v1beta1.ValidConfiguration, []string{"spec.networking.serviceNetwork[1]"},
		},
		{"platform", "platform: {type: AWS, aws: {region: nowhere}}", v1beta1.SupportedHostedCluster, []string{"does not support the platform AWS"}},
		{"fips", "fips: true", v1beta1.SupportedHostedCluster, []string{"spec.fips"}},
		{"short-name", "release: {image: 'release:1'}", v1beta1.ValidReleaseImage, []string{"does not name both a registry and a repository"}},
		{"no-layout", "release: {image: 'oci:/no/such/directory'}", v1beta1.ValidReleaseImage, []string{"/no/such/directory"}},
		{
			"upstream-api-server", "release: {image: '" + upstreamOpenShift(t) + "'}", v1beta1.ValidReleaseImage,
			[]string{"upstream kube-apiserver in component hyperkube", "token scopes"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := env.Cluster(t, tc.name, tc.spec)
			c.Await(t, tc.condition, controllertest.False, tc.cause...)
			c.Await(t, v1beta1.Degraded, controllertest.True, tc.cause...)
			var made corev1.NamespaceList
			Check(t, env.Client.List(t.Context(), &made, client.HasLabels{v1beta1.ControlPlaneLabel}))
			if len(made.Items)+len(env.Runtime.IDs()) > 0 {
				t.Errorf("made %d namespaces, and the planes %q", len(made.Items), env.Runtime.IDs())
			}
			c.Delete(t)
		})
	}
}
