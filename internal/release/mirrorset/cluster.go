package mirrorset

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// FromCluster reads the mirrors that a management cluster has, if it serves any of the three kinds.
func FromCluster(ctx context.Context, c client.Reader) (registry.Mirrors, error) {
	var documents []userfile.Document
	for _, kind := range Kinds() {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.List(ctx, &list); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading the management cluster's %ss: %w", kind.Kind, err)
		}
		for _, item := range list.Items {
			data, err := item.MarshalJSON()
			if err != nil {
				return nil, err
			}
			documents = append(documents, userfile.Document{
				File:       kind.Kind + " " + item.GetName(),
				JSON:       data,
				APIVersion: item.GetAPIVersion(),
				Kind:       kind.Kind,
			})
		}
	}
	rules, problems := All(documents)
	return rules, problems.Err()
}
