package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/hangarconfig"
	"github.com/hangar-project/hangar/internal/controller/hangarcontrolplane"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch

// whenClusterAPIIsThere returns what adds the provider's controllers to a running manager, once all their kinds are served.
func whenClusterAPIIsThere(mgr manager.Manager, names cache.Cache, o Options) manager.RunnableFunc {
	return func(ctx context.Context) error {
		definition := &metav1.PartialObjectMetadata{}
		definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		definitions, err := names.GetInformer(ctx, definition)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		changed := async.NewSignal()
		if _, err := definitions.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { changed.Notify() }}); err != nil {
			return err
		}
		for {
			var again <-chan time.Time
			defined, served := findClusterAPI(ctx, mgr, names, definition)
			if served {
				break
			}
			if defined {
				again = time.After(time.Second) // discovery follows a definition, and cannot be watched
			}
			select {
			case <-ctx.Done():
				return nil
			case <-changed:
			case <-again:
			}
		}
		o.Log.Info("Serving as a provider of Cluster API")
		return errors.Join(
			hangarcontrolplane.Setup(mgr, o.Controller),
			hangarconfig.Setup(ctx, mgr, hangarconfig.Options{Guests: o.Guests, Clock: o.Clock, Controller: o.Controller}),
		)
	}
}

func findClusterAPI(ctx context.Context, mgr manager.Manager, names cache.Cache, scratch client.Object) (defined, served bool) {
	kinds := []schema.GroupVersionKind{
		clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind),
		clusterv1.GroupVersion.WithKind("Machine"),
		controlplanev1.GroupVersion.WithKind("HangarControlPlane"),
		bootstrapv1.GroupVersion.WithKind("HangarConfig"),
	}
	for _, kind := range kinds {
		name := strings.ToLower(kind.Kind) + "s." + kind.Group
		if names.Get(ctx, client.ObjectKey{Name: name}, scratch.DeepCopyObject().(client.Object)) != nil {
			return false, false
		}
	}
	return true, !slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool {
		_, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		return err != nil
	})
}
