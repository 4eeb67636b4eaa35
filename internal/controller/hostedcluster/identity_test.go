package hostedcluster_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAClusterThatIsCreatedAgainHasItsData(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	first, data, restarts := c.Get(t), c.Data(t), c.Restarts(t)

	for _, tc := range []struct {
		name   string
		create func(t *testing.T, export *v1beta1.HostedCluster)
	}{
		{"from an export", func(t *testing.T, export *v1beta1.HostedCluster) {
			Check(t, env.Client.Create(t.Context(), export))
		}},
		{"from the manifest that it was first made from", func(t *testing.T, _ *v1beta1.HostedCluster) {
			env.Cluster(t, "demo", "")
		}},
		{"with only the Secrets left of its control plane", func(t *testing.T, _ *v1beta1.HostedCluster) {
			hcp := env.Handle(t, "HostedControlPlane", "demo")
			hcp.Namespace = first.Status.Hangar.Namespace
			hcp.ForceDelete(t)
			env.Cluster(t, "demo", "")
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			export := c.Export(t)
			env.Crash(t)
			c.ForceDelete(t)
			tc.create(t, export)
			env.Start(t)
			c.Ready(t)
			now := c.Get(t)
			if now.UID == first.UID || now.Status.Hangar.ID != first.Status.Hangar.ID || c.Data(t) != data {
				t.Errorf("it is %s with %s, and was %s with %s", now.Status.Hangar.ID, c.Data(t), first.Status.Hangar.ID, data)
			}
			if now.Spec.ClusterID != first.Spec.ClusterID || now.Spec.InfraID != first.Spec.InfraID || len(restarts()) > 0 {
				t.Errorf("its IDs are now %s and %s, and %q restarted", now.Spec.ClusterID, now.Spec.InfraID, restarts())
			}
			env.Handle(t, "Secret", now.Status.Kubeconfig.Name).Read(t, &corev1.Secret{})
		})
	}

	t.Run("and one that does not fit it is refused, and deleted without it", func(t *testing.T) {
		c.ForceDelete(t)
		env.Cluster(t, "demo", "networking: {serviceNetwork: [{cidr: 10.96.0.0/16}]}")
		c.Await(t, v1beta1.Degraded, controllertest.True, first.Status.Hangar.Namespace, "serviceNetwork", "create it again as it was")
		c.Delete(t)
		env.ReadyCluster(t, "demo", "")
		if c.Data(t) != data || len(restarts()) > 0 {
			t.Errorf("it has %s, not %s, and %q restarted", c.Data(t), data, restarts())
		}
	})

	t.Run("and a copy under another name has its own", func(t *testing.T) {
		export := c.Export(t)
		export.Name = "copy"
		Check(t, env.Client.Create(t.Context(), export))
		other := controllertest.Cluster{Handle: env.Handle(t, "HostedCluster", "copy")}
		other.Ready(t)
		if other.ID(t) == c.ID(t) || other.Data(t) == data {
			t.Error("the two share a control plane")
		}
	})
}

func TestAnExportWithoutItsControlPlaneDoesNotStartEmpty(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	export := c.Export(t)
	c.Delete(t)
	Check(t, env.Client.Create(t.Context(), export))
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonDataLost, v1beta1.InitializedAnnotation)
	env.Settle(t)
	if ids := env.Runtime.IDs(); len(ids) > 0 {
		t.Fatalf("%s was started", ids)
	}
	Check(t, c.TryPatch(t, "metadata: {annotations: {"+v1beta1.InitializedAnnotation+": null}}"))
	c.Ready(t)
}

func TestANamespaceOfTheUsualNameIsNotTaken(t *testing.T) {
	env := controllertest.New(t)
	claim := map[string]string{v1beta1.ClusterAnnotation: controllertest.Namespace + "/demo"}
	theirs := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: controllertest.Namespace + "-demo", Annotations: claim}}
	Check(t, env.Client.Create(t.Context(), theirs))
	c := env.ReadyCluster(t, "demo", "")
	if left := env.Names(t, theirs.Name, "Secret"); len(left) > 0 || c.Get(t).Status.Hangar.Namespace == theirs.Name {
		t.Errorf("the cluster has put %q there", left)
	}
}

func TestALostControlPlaneComesBackWhileTheSpecIsRefused(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	restarts := c.Restarts(t)
	c.Patch(t, "{release: {image: '"+controllertest.Builtin(controllertest.OlderKubernetes)+"'}}")
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonUpgradeRefused)
	hcp := c.Owned(t, "HostedControlPlane", c.Name)
	hcp.Delete(t)
	hcp.Await(t, v1beta1.Available, controllertest.True)
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("%q restarted", restarted)
	}
}

func TestAnOrphansDataGoesOnlyWithItsNamespace(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	data, hcp := c.Data(t), c.Owned(t, "HostedControlPlane", c.Name)
	c.ForceDelete(t)
	Check(t, hcp.TryDelete(t))
	hcp.Await(t, v1beta1.Degraded, controllertest.True, "keeps its data")
	env.Cluster(t, "demo", "")
	env.Jump(t, time.Minute)
	c.Ready(t)
	if c.Data(t) != data {
		t.Fatalf("it has %s, and had %s", c.Data(t), data)
	}

	c.ForceDelete(t)
	var namespace corev1.Namespace
	Check(t, env.Client.Get(t.Context(), client.ObjectKey{Name: hcp.Namespace}, &namespace))
	namespace.Annotations[v1beta1.AllowDeletionAnnotation] = "true"
	Check(t, env.Client.Update(t.Context(), &namespace))
	Check(t, env.Client.Delete(t.Context(), &namespace))
	hcp.AwaitGone(t)
	if left := env.Runtime.IDs(); len(left) > 0 {
		t.Errorf("%s is left", left)
	}
}
