package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// ownerAnnotation is on all that Hangar makes, with the name of the HostedCluster.
const ownerAnnotation = "hangar.dev/hosted-cluster"

func (p *project) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:   p.of.Namespace,
		Name:        name,
		Labels:      map[string]string{clusterv1.ClusterNameLabel: p.of.InfraID},
		Annotations: map[string]string{ownerAnnotation: p.of.Name},
	}
}

func (p *project) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.of.Namespace, Name: name}
}

func (p *project) owns(object client.Object) bool {
	return object.GetAnnotations()[ownerAnnotation] == p.of.Name
}

// blank returns an empty object of a provider's kind, at the version that its definition names for Cluster API's contract.
func (p *project) blank(ctx context.Context, kind schema.GroupKind) (*unstructured.Unstructured, error) {
	definition := &metav1.PartialObjectMetadata{}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	err := p.client.Get(ctx, client.ObjectKey{Name: strings.ToLower(kind.Kind) + "s." + kind.Group}, definition)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	versions := cmp.Or(definition.Labels[clusterv1.GroupVersion.String()], definition.Labels[clusterv1.GroupVersion.Group+"/v1beta1"])
	if versions == "" {
		return nil, &notInstalled{kind: kind.Kind, fix: p.installation()}
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind.WithVersion(versions[strings.LastIndex(versions, "_")+1:]))
	return object, nil
}

// fill gives a blank object its metadata and its spec.
func fill(object *unstructured.Unstructured, meta metav1.ObjectMeta, spec any) error {
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&meta)
	if err != nil {
		return err
	}
	var fields map[string]any
	err = utiljson.Unmarshal(encode(spec).Raw, &fields)
	object.Object["metadata"], object.Object["spec"] = metadata, fields
	return err
}

// notInstalled says that the management side does not serve a kind.
type notInstalled struct{ kind, fix string }

func (n *notInstalled) Error() string {
	return "the management side has no kind " + n.kind + " of Cluster API\n  " + n.fix
}

// explain gives an error of the management API its reason, and says what to do.
func (p *project) explain(doing string, err error) error {
	if missing, is := errors.AsType[*meta.NoKindMatchError](err); is {
		err = &notInstalled{kind: missing.GroupKind.Kind, fix: installCore}
	} else if meta.IsNoMatchError(err) {
		err = &notInstalled{kind: "Cluster or HangarControlPlane", fix: installCore}
	}
	_, missing := errors.AsType[*notInstalled](err)
	_, known := errors.AsType[*platform.Error](err)
	switch {
	case err == nil, known:
		return err
	case missing:
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		err = fmt.Errorf("Hangar may make no machines in the namespace %[1]s\n  have an administrator run `kubectl create rolebinding "+
			"%[2]s -n %[1]s --clusterrole=%[2]s --serviceaccount=hangar-system:hangar-operator`", p.of.Namespace, Role)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err):
		err = fmt.Errorf("%s: %w", doing, err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
	return &platform.Error{Reason: v1beta1.ReasonValidationFailed, Err: err}
}

const installCore = "install it, with `clusterctl init --control-plane hangar --bootstrap hangar`"

// isAbsent reports whether an error means that there can be no such object.
func isAbsent(err error) bool {
	_, missing := errors.AsType[*notInstalled](err)
	return missing || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// ownedBy has an object go with another. Cluster API makes itself the controller of those that it knows.
func ownedBy(meta metav1.ObjectMeta, kind string, owner client.Object) metav1.ObjectMeta {
	meta.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: clusterv1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID()},
	}
	return meta
}

// strictly has the API server refuse a field that the provider's version lacks, which it would otherwise drop.
const strictly = client.FieldValidation(metav1.FieldValidationStrict)

// create takes an object that it has made before for made, and reads it.
func (p *project) create(ctx context.Context, object client.Object) error {
	err := p.client.Create(ctx, object, strictly)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	object.SetAnnotations(nil)
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil || p.owns(object) {
		return err
	}
	return &platform.Error{Reason: v1beta1.ReasonValidationFailed, Err: fmt.Errorf("%w, and is not this cluster's\n  delete or rename it", err)}
}
