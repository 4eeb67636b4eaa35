package owned

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ManagementConfig reads one field of an object in OpenShift's config API. On a management cluster
// that is not OpenShift it is "".
func ManagementConfig(ctx context.Context, live client.Reader, kind, name string, path ...string) (string, error) {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("config.openshift.io/v1")
	object.SetKind(kind)
	if err := live.Get(ctx, client.ObjectKey{Name: name}, object); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("reading the management cluster's %s: %w", kind, err)
	}
	value, _, err := unstructured.NestedString(object.Object, path...)
	return value, err
}
