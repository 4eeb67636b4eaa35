// Package owned names, finds and writes the objects that Hangar makes for a control plane.
package owned

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	hangarruntime "github.com/hangar-project/hangar/internal/runtime"
)

// The Secrets in a control plane's namespace.
const (
	// Authorities holds the CAs and keys that can never be made again, and the state record.
	Authorities = "certificate-authorities"
	// Certificates holds what is issued from them.
	Certificates = "certificates"
	// Inputs holds, under InputsKey, copies of what the spec names.
	Inputs    = "inputs"
	InputsKey = "inputs.json"
	// Order holds, under OrderKey, a restore that has yet to end.
	Order    = "restore"
	OrderKey = "order.json"
	// LastGood holds, under LastGoodKey, the settings that last worked.
	LastGood    = "last-good"
	LastGoodKey = "config.json"
	// These are copied beside the HostedCluster, with its name in front.
	AdminKubeconfig       = "admin-kubeconfig"
	CustomAdminKubeconfig = "custom-admin-kubeconfig"
	KubeadminPassword     = "kubeadmin-password"
)

// The cache's indexes find objects by their control plane's ID, and NodePools and Backups by their cluster's name.
const (
	ByID      = "controlPlaneID"
	ByCluster = "clusterName"
)

// ReadInputs returns a control plane's inputs, if the Secret holds those that its spec names.
func ReadInputs(
	ctx context.Context, c client.Reader, hcp *v1beta1.HostedControlPlane,
) (inputs references.Inputs, found bool, err error) {
	data, err := SecretData(ctx, c, client.ObjectKey{Namespace: hcp.Namespace, Name: Inputs})
	if err != nil || Digest(data[InputsKey]) != hcp.Spec.Hangar.InputsDigest {
		return inputs, false, err
	}
	inputs, err = statefile.Decode[references.Inputs](data[InputsKey])
	return inputs, err == nil, err
}

// LastInputs returns those that were last written to a control plane's namespace, if any.
func LastInputs(ctx context.Context, c client.Reader, namespace string) (inputs references.Inputs, err error) {
	data, err := SecretData(ctx, c, client.ObjectKey{Namespace: namespace, Name: Inputs})
	inputs, _ = statefile.Decode[references.Inputs](data[InputsKey]) // what is damaged is written anew
	return inputs, err
}

// ReadOrder returns the restore that is ordered in a control plane's namespace, or nil.
func ReadOrder(ctx context.Context, c client.Reader, namespace string) (*restore.Order, error) {
	data, err := SecretData(ctx, c, client.ObjectKey{Namespace: namespace, Name: Order})
	if data == nil {
		return nil, err
	}
	order, err := statefile.Decode[restore.Order](data[OrderKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s: %w", namespace, Order, err)
	}
	return &order, nil
}

// ReadLastGood returns the settings that last worked, or nil. A damaged copy counts as none, and is written anew.
func ReadLastGood(ctx context.Context, c client.Reader, namespace string) (*state.Config, error) {
	data, err := SecretData(ctx, c, client.ObjectKey{Namespace: namespace, Name: LastGood})
	if err != nil {
		return nil, err
	}
	if config, err := statefile.Decode[state.Config](data[LastGoodKey]); err == nil {
		return &config, nil
	}
	return nil, nil
}

// WriteLastGood stores the settings that last worked, or with nil removes them.
func WriteLastGood(ctx context.Context, c client.Client, id, namespace string, config *state.Config) error {
	key := client.ObjectKey{Namespace: namespace, Name: LastGood}
	if config == nil {
		return DeleteSecret(ctx, c, id, key)
	}
	data, err := statefile.Encode(config)
	if err != nil {
		return err
	}
	return PutSecret(ctx, c, id, key, map[string][]byte{LastGoodKey: data})
}

// Plane names a control plane to its runtime, and says where its pods go.
func Plane(hcp *v1beta1.HostedControlPlane, inputs references.Inputs) hangarruntime.Plane {
	spec := &hcp.Spec
	return hangarruntime.Plane{
		ID:           spec.Hangar.ID,
		Namespace:    hcp.Namespace,
		Initialized:  spec.Hangar.Initialized || hcp.Status.Hangar.Initialized,
		NodeSelector: spec.NodeSelector,
		Labels:       spec.Labels,
		Tolerations:  spec.Tolerations,
		PullSecret:   inputs.PullSecret,
	}
}

// Digest names the content of the Inputs Secret.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Mark labels an object as made for a control plane. Only such Secrets and namespaces are cached.
func Mark(object *metav1.ObjectMeta, id string) {
	metav1.SetMetaDataLabel(object, v1beta1.ControlPlaneLabel, id)
}

// ID returns the ID that an object was marked with.
func ID(object client.Object) string { return object.GetLabels()[v1beta1.ControlPlaneLabel] }

// Cluster returns the HostedCluster that an object was made for.
func Cluster(object client.Object) client.ObjectKey {
	namespace, name, _ := strings.Cut(object.GetAnnotations()[v1beta1.ClusterAnnotation], "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

// PutSecret makes a Secret hold data, and writes nothing if it does. It never takes over another's.
func PutSecret(
	ctx context.Context, c client.Client, id string, key client.ObjectKey, data map[string][]byte,
	owners ...metav1.OwnerReference,
) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	err := c.Get(ctx, key, secret)
	switch {
	case apierrors.IsNotFound(err):
		Mark(&secret.ObjectMeta, id)
		secret.Data = data
		secret.OwnerReferences = owners
		err = c.Create(ctx, secret)
	case err != nil:
	case ID(secret) != id:
		err = apierrors.NewAlreadyExists(corev1.Resource("secrets"), key.Name)
	// CreateOrUpdate would compare the data byte by byte through reflection, which is a seventh of a reconcile.
	case !maps.EqualFunc(secret.Data, data, bytes.Equal) || !equality.Semantic.DeepEqual(secret.OwnerReferences, owners):
		secret.Data = data
		secret.OwnerReferences = owners
		err = c.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s: %w", key, err)
	}
	return nil
}

// SecretData returns the data of one of Hangar's Secrets, or nil if there is none.
func SecretData(ctx context.Context, c client.Reader, key client.ObjectKey) (map[string][]byte, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, key, &secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if secret.Data == nil {
		return map[string][]byte{}, nil
	}
	return secret.Data, nil
}

// DeleteSecret deletes a Secret that was made for a control plane, and writes nothing if there is none.
func DeleteSecret(ctx context.Context, c client.Client, id string, key client.ObjectKey) error {
	var secret corev1.Secret
	if err := c.Get(ctx, key, &secret); err != nil || ID(&secret) != id {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(c.Delete(ctx, &secret))
}

// Requests names the cached objects of a kind that match. It serves to route events, where a
// failure cannot be acted on and so gives none.
func Requests(
	ctx context.Context, c client.Reader, list client.ObjectList, match ...client.ListOption,
) (requests []reconcile.Request) {
	if c.List(ctx, list, append(match, client.UnsafeDisableDeepCopy)...) != nil {
		return nil
	}
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(client.Object); ok {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
		}
		return nil
	})
	return requests
}

// ReadPKI returns what a control plane's namespace holds of its keys. Roots is nil if their Secret is not there.
func ReadPKI(ctx context.Context, c client.Reader, namespace string) (pki.Stored, error) {
	roots, rootsErr := SecretData(ctx, c, client.ObjectKey{Namespace: namespace, Name: Authorities})
	leaves, leavesErr := SecretData(ctx, c, client.ObjectKey{Namespace: namespace, Name: Certificates})
	return pki.Stored{Roots: roots, Leaves: leaves}, errors.Join(rootsErr, leavesErr)
}

// Metadata stands for a Secret or ConfigMap whose data is not to be read.
func Metadata(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// InOwnNamespace reports whether a control plane lies in the namespace that Hangar made for its ID. Any
// other is somebody's copy, and must not run, or remove, what has that ID.
func InOwnNamespace(ctx context.Context, c client.Reader, hcp *v1beta1.HostedControlPlane) bool {
	var namespace corev1.Namespace
	return c.Get(ctx, client.ObjectKey{Name: hcp.Namespace}, &namespace) == nil && ID(&namespace) == hcp.Spec.Hangar.ID
}

// BelongsTo reports whether a control plane's namespace was made for this very cluster, or has been adopted by it.
func BelongsTo(namespace *corev1.Namespace, hc *v1beta1.HostedCluster) bool {
	if id := hc.Status.Hangar.ID; id != "" {
		return id == ID(namespace)
	}
	return namespace.Annotations[v1beta1.ClusterUIDAnnotation] == string(hc.UID)
}
