package owned

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Owner reads the owner of one of Cluster API's kinds into an object, and reports whether there is one yet.
func Owner(ctx context.Context, c client.Reader, of client.Object, kind string, into client.Object) (bool, error) {
	for _, ref := range of.GetOwnerReferences() {
		if ref.Kind == kind && strings.HasPrefix(ref.APIVersion, clusterv1.GroupVersion.Group+"/") {
			err := c.Get(ctx, client.ObjectKey{Namespace: of.GetNamespace(), Name: ref.Name}, into)
			return err == nil, client.IgnoreNotFound(err)
		}
	}
	return false, nil
}

// Paused reports whether Cluster API's contract has an object's controller do nothing.
func Paused(cluster *clusterv1.Cluster, object client.Object) bool {
	_, annotated := object.GetAnnotations()[clusterv1.PausedAnnotation]
	return annotated || ptr.Deref(cluster.Spec.Paused, false)
}

// OfCluster selects the objects of Cluster API's Cluster that an object belongs to, or is.
func OfCluster(object client.Object) []client.ListOption {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	if _, isCluster := object.(*clusterv1.Cluster); isCluster {
		name = object.GetName()
	}
	return []client.ListOption{client.InNamespace(object.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: name}}
}

// PutClusterSecret makes a Secret of the form that Cluster API reads, which goes with its owner. id is the control plane's.
func PutClusterSecret(
	ctx context.Context, c client.Client, id string, owner client.Object, name string, data map[string][]byte,
) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: name}}
	_, err := controllerutil.CreateOrUpdate(ctx, c, secret, func() error {
		Mark(&secret.ObjectMeta, id)
		metav1.SetMetaDataLabel(&secret.ObjectMeta, clusterv1.ClusterNameLabel, owner.GetLabels()[clusterv1.ClusterNameLabel])
		secret.Type, secret.Data = clusterv1.ClusterSecretType, data
		return controllerutil.SetControllerReference(owner, secret, c.Scheme())
	})
	if err != nil {
		return fmt.Errorf("writing the Secret %s: %w", name, err)
	}
	return nil
}
