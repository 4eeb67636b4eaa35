package protection_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	"github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

func namespaceNamed(env *controllertest.Env, name string) controllertest.Handle {
	return controllertest.Handle{
		Env: env, Kind: corev1.SchemeGroupVersion.WithKind("Namespace"), ObjectKey: client.ObjectKey{Name: name},
	}
}

func requireForbidden(t *testing.T, err error, words ...string) {
	t.Helper()
	if !apierrors.IsForbidden(err) {
		t.Fatalf("it is not forbidden: %v", err)
	}
	framework.ErrorContains(t, err, words...)
}

func TestAProtectedClustersNamespaceCannotBeDeleted(t *testing.T) {
	env := controllertest.New(t)
	first := env.ReadyCluster(t, "first", "hangar: {deletionPolicy: Protect}")
	second := env.ReadyCluster(t, "second", "hangar: {deletionPolicy: Protect}")
	own := namespaceNamed(env, controllertest.Namespace)
	requireForbidden(t, first.TryDelete(t), "the cluster is protected")
	requireForbidden(t, own.TryDelete(t), "holds a protected HostedCluster")

	// The label is put back, and stays while any cluster needs it.
	framework.Check(t, own.TryPatch(t, "metadata: {labels: {"+v1beta1.ProtectedLabel+": null}}"))
	first.Patch(t, "{hangar: {deletionPolicy: Delete}}")
	first.Ready(t)
	env.Crash(t)
	requireForbidden(t, own.TryDelete(t), "holds a protected HostedCluster")

	second.Patch(t, "{hangar: {deletionPolicy: Delete}}")
	env.Start(t)
	second.Ready(t)
	own.Delete(t)
	if left := env.Runtime.IDs(); len(left) > 0 {
		t.Errorf("these control planes are left: %v", left)
	}
}

func TestKeysGoLastAndOnlyWithTheirCluster(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	keys := c.Owned(t, "Secret", owned.Authorities)
	namespace := namespaceNamed(env, keys.Namespace)
	requireForbidden(t, namespace.TryDelete(t), "holds the keys", v1beta1.AllowDeletionAnnotation)
	requireForbidden(t, keys.TryDelete(t), "holds the keys")
	requireForbidden(t, env.Client.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(keys.Namespace)),
		"holds the keys")
	c.Owned(t, "Secret", owned.Certificates).Delete(t)
	c.Ready(t)

	undo := env.Runtime.Break(c.ID(t), fake.Remove, fmt.Errorf("the volume is busy"))
	framework.Check(t, c.TryDelete(t))
	c.Await(t, v1beta1.ReconciliationSucceeded, controllertest.False, "the volume is busy")
	requireForbidden(t, keys.TryDelete(t), "holds the keys")
	undo()
	c.AwaitGone(t)
	if namespace.Exists(t) {
		t.Error("the control plane's namespace outlives its cluster")
	}
}

func TestTheControlPlaneOfAClusterThatWasRemovedByForceCanBeDeleted(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	namespace := namespaceNamed(env, c.Get(t).Status.Hangar.Namespace)
	env.Crash(t)
	framework.Check(t, c.TryPatch(t, "metadata: {finalizers: null}"))
	c.Delete(t)
	env.Start(t)

	requireForbidden(t, namespace.TryDelete(t), "holds the keys")
	namespace.Annotate(t, v1beta1.AllowDeletionAnnotation, "true")
	namespace.Delete(t)
	if left := env.Runtime.IDs(); len(left) > 0 {
		t.Errorf("these control planes are left: %v", left)
	}
}

// team may do anything to namespaces, and create HostedControlPlanes in one of them.
func team(t *testing.T, env *controllertest.Env) client.Client {
	const api = "apiVersion: rbac.authorization.k8s.io/v1"
	const subjects = "subjects: [{kind: User, name: team}]"
	for _, manifest := range []string{
		"{%s, kind: ClusterRole, metadata: {name: namespaces}, rules: [{apiGroups: [''], resources: [namespaces, " +
			"namespaces/status], verbs: ['*']}]}",
		"{%s, kind: ClusterRole, metadata: {name: planes}, rules: [{apiGroups: ['*'], " +
			"resources: [hostedcontrolplanes], verbs: ['*']}]}",
		"{%s, kind: RoleBinding, metadata: {name: team, namespace: clusters}, roleRef: {kind: ClusterRole, name: planes}, " +
			subjects + "}",
		"{%s, kind: ClusterRoleBinding, metadata: {name: team}, roleRef: {kind: ClusterRole, name: namespaces}, " + subjects +
			"}",
	} {
		env.CreateYAML(t, fmt.Sprintf(manifest, api))
	}
	config := rest.CopyConfig(env.Config)
	config.Impersonate.UserName = "team"
	c := framework.Must(client.New(config, client.Options{Scheme: controllertest.Scheme()}))(t)
	controllertest.Eventually(t, func() error {
		return c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "plain"}})
	})
	return c
}

func TestOnlyAnAdministratorSaysWhoseANamespaceIs(t *testing.T) {
	env := controllertest.New(t)
	planes := env.ReadyCluster(t, "demo", "").Get(t).Status.Hangar.Namespace
	user := team(t, env)
	label := func(key string) func(*metav1.ObjectMeta) {
		return func(m *metav1.ObjectMeta) { metav1.SetMetaDataLabel(m, key, "true") }
	}
	annotate := func(key string) func(*metav1.ObjectMeta) {
		return func(m *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(m, key, "true") }
	}
	for name, tc := range map[string]struct {
		namespace string
		change    func(*metav1.ObjectMeta)
		allowed   bool
	}{
		"another label may be set":      {planes, label("team"), true},
		"another annotation may be set": {planes, annotate("team"), true},
		"the ID may not be set":         {"plain", label(v1beta1.ControlPlaneLabel), false},
		"the ID may not be changed":     {planes, label(v1beta1.ControlPlaneLabel), false},
		"the ID may not be removed": {
			planes, func(m *metav1.ObjectMeta) { delete(m.Labels, v1beta1.ControlPlaneLabel) }, false,
		},
		"the owner may not be changed":   {planes, annotate(v1beta1.ClusterAnnotation), false},
		"its UID may not be changed":     {planes, annotate(v1beta1.ClusterUIDAnnotation), false},
		"a deletion may not be approved": {planes, annotate(v1beta1.AllowDeletionAnnotation), false},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := &corev1.Namespace{}
			namespaceNamed(env, tc.namespace).Read(t, namespace)
			tc.change(&namespace.ObjectMeta)
			framework.Check(t, env.Client.Update(t.Context(), namespace.DeepCopy(), client.DryRunAll))
			for _, err := range []error{
				user.Update(t.Context(), namespace.DeepCopy(), client.DryRunAll),
				user.Status().Update(t.Context(), namespace.DeepCopy(), client.DryRunAll),
			} {
				if tc.allowed {
					framework.Check(t, err)
				} else {
					requireForbidden(t, err, "may create HostedControlPlanes in all namespaces")
				}
			}
		})
	}
	t.Run("a namespace may not be created with an ID", func(t *testing.T) {
		marked := metav1.ObjectMeta{
			Name: "marked", Labels: map[string]string{v1beta1.ControlPlaneLabel: strings.Repeat("a", 12)},
		}
		requireForbidden(t, user.Create(t.Context(), &corev1.Namespace{ObjectMeta: marked}), "may create HostedControlPlanes")
	})
}
