package hostedcontrolplane_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestReconcilingAgainWritesNothing(t *testing.T) {
	env := controllertest.New(t)
	env.PutSecret(t, "pull", corev1.DockerConfigJsonKey, PullSecret("registry.invalid", "a", "b"))
	c := env.ReadyCluster(t, "steady", `
pullSecret: {name: pull}
autoscaling: {}
configuration: {oauth: {b: 1, a: 2}, apiServer: {}}
kubeAPIServerDNSName: api.steady.invalid`)
	restarts, certificates := c.Restarts(t), c.Owned(t, "Secret", owned.Certificates)

	// Each change to one of the control plane's Secrets has both controllers run again.
	reconcileUntilRead := func(namespace, secret string) {
		t.Helper()
		since, read := len(env.Requests()), fmt.Sprintf("GET /api/v1/namespaces/%s/secrets/%s", namespace, secret)
		controllertest.Eventually(t, func() error {
			if slices.Contains(env.Requests()[since:], read) {
				return nil
			}
			certificates.Annotate(t, "round", env.Clock.Now().String())
			return fmt.Errorf("no %s", read)
		})
	}
	env.RequireNoWrites(t, func() {
		env.Start(t)
		for range 3 {
			reconcileUntilRead(c.Namespace, "pull")
		}
		// The same holds when other Secrets have crowded the cluster's keys out of the operator's memory.
		for range 600 {
			other := metav1.ObjectMeta{Namespace: "default", GenerateName: "other-", Labels: map[string]string{v1beta1.ControlPlaneLabel: "other"}}
			Check(t, env.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: other, StringData: map[string]string{"a": "b"}}))
		}
		reconcileUntilRead(certificates.Namespace, owned.Authorities)
	})
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("%q restarted", restarted)
	}
}
