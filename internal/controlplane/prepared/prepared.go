// Package prepared gives a new cluster the objects that every first start writes, before its API server comes to write
// them one by one. The API server still reconciles each, so data that is missing, late or incomplete only costs time.
package prepared

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// Data holds the default roles and bindings, the system's priority classes, and the controllers' ServiceAccounts. Its
// keys lack the storage prefix.
type Data []etcd.Entry

// perKind is several times what Kubernetes and OpenShift write.
const perKind = 500

// Collect reads the data from a cluster that has just started for the first time.
func Collect(ctx context.Context, from etcd.Access, prefix string) (Data, error) {
	store, err := from.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	var all []etcd.Entry
	for _, kind := range []string{
		"clusterroles", "clusterrolebindings", "roles", "rolebindings", "priorityclasses", "serviceaccounts/kube-system",
	} {
		entries, err := store.List(ctx, prefix+"/"+kind+"/", perKind)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return pick(all, prefix), nil
}

// pick keeps what the API server alone has written, and the plain ServiceAccounts that its bindings name.
func pick(entries []etcd.Entry, prefix string) (data Data) {
	accounts := map[string]bool{}
	for _, e := range entries {
		object, err := decode(e.Value)
		if err != nil || slices.ContainsFunc(object.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
			return f.Manager != v1beta1.KubeAPIServer
		}) {
			continue
		}
		isDefault := object.GetLabels()["kubernetes.io/bootstrapping"] == "rbac-defaults"
		switch o := object.(type) {
		case *rbacv1.ClusterRoleBinding:
			for _, subject := range o.Subjects {
				accounts[subject.Name] = accounts[subject.Name] || isDefault && subject.Kind == rbacv1.ServiceAccountKind
			}
		case *schedulingv1.PriorityClass:
			isDefault = strings.HasPrefix(o.Name, "system-")
		case *corev1.ServiceAccount:
			isDefault = accounts[o.Name] && len(o.ManagedFields) == 0
		}
		if isDefault {
			data = append(data, etcd.Entry{Key: strings.TrimPrefix(e.Key, prefix), Value: e.Value})
		}
	}
	return data
}

type object interface {
	metav1.Object
	runtime.Object
}

func decode(stored []byte) (object, error) {
	decoded, kind, err := scheme.Codecs.UniversalDeserializer().Decode(stored, nil, nil)
	if err != nil {
		return nil, err
	}
	decoded.GetObjectKind().SetGroupVersionKind(*kind)
	return decoded.(object), nil
}

// Write adds the objects that a store lacks.
func (d Data) Write(ctx context.Context, to etcd.Access, prefix string) error {
	entries, err := d.renew(prefix, metav1.Now())
	if err != nil {
		return err
	}
	store, err := to.Open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	return store.AddMissing(ctx, entries)
}

// renew gives each object a UID and times of its own.
func (d Data) renew(prefix string, now metav1.Time) (entries []etcd.Entry, _ error) {
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for _, e := range d {
		object, err := decode(e.Value)
		if err != nil {
			return nil, err
		}
		object.SetUID(uuid.NewUUID())
		object.SetCreationTimestamp(now)
		for i := range object.GetManagedFields() {
			object.GetManagedFields()[i].Time = &now
		}
		value, err := runtime.Encode(encoder, object)
		if err != nil {
			return nil, err
		}
		entries = append(entries, etcd.Entry{Key: prefix + e.Key, Value: value})
	}
	return entries, nil
}
