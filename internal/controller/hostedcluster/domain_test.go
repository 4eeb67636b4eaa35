package hostedcluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAClusterKeepsTheBaseDomainThatItsManagementClusterHad(t *testing.T) {
	env := controllertest.New(t)
	env.ServeOpenShiftKind(t, "DNS", "dnses")
	dns := env.CreateYAML(t, "{apiVersion: config.openshift.io/v1, kind: DNS, metadata: {name: cluster}, spec: {baseDomain: hub.invalid}}")
	c := env.ReadyCluster(t, "spoke", "")
	dns.Delete(t)
	c.Patch(t, "{channel: changed}")
	c.Ready(t)
	if domain := c.ControlPlane(t).Spec.DNS.BaseDomain; domain != "spoke.hub.invalid" {
		t.Errorf("the base domain is %q", domain)
	}
	serving := Must(cert.ParseCertsPEM(c.Running(t)[v1beta1.KubeAPIServer].Files["serving.pem"].Data))(t)
	Check(t, serving[0].VerifyHostname("api.spoke.hub.invalid"))
}

func TestDeletingItsNamespaceDeletesAnUnprotectedCluster(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "pruned", "")
	pool := c.Pool(t, "pruned", "")
	env.Settle(t)
	Check(t, env.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}))
	c.AwaitGone(t)
	pool.AwaitGone(t)
	if left := env.Runtime.IDs(); len(left) > 0 {
		t.Errorf("left the planes %q", left)
	}
}
