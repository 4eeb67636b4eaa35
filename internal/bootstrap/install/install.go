package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

func scheme() *apiruntime.Scheme {
	s := kinds.Scheme()
	_ = clientgoscheme.AddToScheme(s) // it adds constants
	return s
}

// A Cluster is one to install on.
type Cluster struct {
	client.Client
	config *rest.Config
}

// On connects to it.
func On(config *rest.Config) (Cluster, error) {
	c, err := client.New(config, client.Options{Scheme: scheme(), FieldOwner: "hangar-install", Log: logr.FromSlogHandler(slog.DiscardHandler)})
	return Cluster{c, config}, err
}

// ReadSettings returns those of the last installation, or the defaults.
func ReadSettings(ctx context.Context, c client.Reader) (Settings, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, client.ObjectKey{Namespace: kube.Namespace, Name: settingsName}, &secret); err != nil {
		return Defaults(), client.IgnoreNotFound(err)
	}
	return statefile.Decode[Settings](secret.Data[settingsKey])
}

// ownDefinitions returns those of Hangar's CRDs that the cluster has, and refuses if one is another operator's.
func (c Cluster) ownDefinitions(ctx context.Context) (found []*apiextensionsv1.CustomResourceDefinition, err error) {
	definitions, err := kinds.Definitions()
	if err != nil {
		return nil, err
	}
	for _, want := range definitions {
		have := &apiextensionsv1.CustomResourceDefinition{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(want), have); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		} else if have.Labels[managedByLabel] != hangar {
			return nil, fmt.Errorf("the CRD %s is not Hangar's, so HyperShift seems to be installed here, and nothing was changed\n  use another cluster, or remove HyperShift first: two operators cannot share that kind", have.Name)
		}
		found = append(found, have)
	}
	return found, nil
}

// oldestManagement has the pod fields that the runtime uses.
const oldestManagement = 30

// Install makes an installation, or changes it in place.
func (c Cluster) Install(ctx context.Context, s Settings) error {
	objects, err := Objects(s)
	if err != nil {
		return err
	} else if _, err := c.ownDefinitions(ctx); err != nil {
		return err
	}
	api, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return err
	}
	if version, err := api.Discovery().ServerVersion(); err != nil {
		return err
	} else if resolve.Minor(version.GitVersion) < oldestManagement {
		return fmt.Errorf("the cluster runs Kubernetes %s, and Hangar needs 1.%d or newer", version.GitVersion, oldestManagement)
	}
	if s.PriorityClass != "" && s.PriorityClass != kube.Priority {
		if err := c.Get(ctx, client.ObjectKey{Name: s.PriorityClass}, &schedulingv1.PriorityClass{}); err != nil {
			return fmt.Errorf("--control-plane-priority-class: %w\n  create that class first: no pod could be made without it", err)
		}
	}
	// A namespace that was there before stays its owner's, and so outlasts an uninstall.
	if ours, exists, err := c.namespace(ctx); err != nil {
		return err
	} else if exists && !ours {
		objects = objects[1:]
	}
	if err := operator.InstallDefinitions(ctx, c.config); err != nil {
		return err
	}
	for _, object := range objects {
		plain, err := declared(object)
		if err == nil {
			err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(plain), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying the %s %s: %w\n  mend that, and install again", plain.GetKind(), object.GetName(), err)
		}
	}
	for _, other := range gatewayPods(s, s.GatewayService != corev1.ServiceTypeNodePort) {
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, other)))
	}
	return err
}

func (c Cluster) namespace(ctx context.Context) (ours, exists bool, err error) {
	var namespace corev1.Namespace
	err = c.Get(ctx, client.ObjectKey{Name: kube.Namespace}, &namespace)
	return namespace.Labels[managedByLabel] == hangar, err == nil, client.IgnoreNotFound(err)
}

const poll = 250 * time.Millisecond

// Await returns when the operator and the gateway run as they were installed, or it is known why they do not.
func (c Cluster) Await(ctx context.Context, progress func(string)) error {
	for _, name := range []string{Operator, kube.Gateway} {
		state := "waiting for " + name
		err := wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
			var pods corev1.PodList
			template, done, err := c.rollout(ctx, name)
			if err := errors.Join(err, c.List(ctx, &pods, client.InNamespace(kube.Namespace), client.MatchingLabels(Pods(name)))); err != nil {
				return false, err
			}
			for _, pod := range pods.Items {
				if current := pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Image == template.Spec.Containers[0].Image && maps.Equal(pod.Annotations, labels.Merge(pod.Annotations, template.Annotations)); !current {
					continue
				} else if message, patience := kube.Trouble(&pod); message != "" && time.Since(pod.CreationTimestamp.Time) >= patience {
					return false, errors.New(name + " " + message)
				} else if message != "" {
					state, _, _ = strings.Cut(name+" "+message, "\n")
				}
			}
			progress(state)
			return done, nil
		})
		if ctx.Err() != nil {
			return fmt.Errorf("%s: %w", state, context.Cause(ctx))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// rollout reports whether a Deployment or DaemonSet has all its pods, ready and of the template that it returns.
func (c Cluster) rollout(ctx context.Context, name string) (corev1.PodTemplateSpec, bool, error) {
	var d appsv1.Deployment
	var set appsv1.DaemonSet
	key := client.ObjectKey{Namespace: kube.Namespace, Name: name}
	if err := c.Get(ctx, key, &set); !apierrors.IsNotFound(err) {
		s := set.Status
		return set.Spec.Template, s.ObservedGeneration == set.Generation && s.UpdatedNumberScheduled == s.DesiredNumberScheduled && s.NumberUnavailable == 0, err
	}
	err := c.Get(ctx, key, &d)
	s := d.Status
	return d.Spec.Template, err == nil && s.ObservedGeneration == d.Generation && s.UpdatedReplicas == *d.Spec.Replicas && s.AvailableReplicas == s.Replicas && s.Replicas == s.UpdatedReplicas, err
}

// ErrNotInstalled says that there was nothing to remove.
var ErrNotInstalled = errors.New("Hangar is not installed")

// Uninstall removes all of an installation, and waits until it is gone.
func (c Cluster) Uninstall(ctx context.Context, progress func(string)) error {
	definitions, err := c.ownDefinitions(ctx)
	if err != nil {
		return err
	}
	objects, err := Objects(Defaults())
	if err != nil {
		return err
	}
	objects = append(objects, gatewayPods(Defaults(), false)...)
	for _, d := range definitions {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(schema.GroupVersionKind{Group: d.Spec.Group, Version: d.Spec.Versions[0].Name, Kind: d.Spec.Names.ListKind})
		if err := c.List(ctx, list, client.Limit(1)); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return err
		} else if len(list.Items) > 0 && d.Spec.Group != hangarv1.GroupVersion.Group { // Hangar's own kinds are only records
			return fmt.Errorf("the %s %s/%s still exists, and nothing was removed\n  destroy the clusters and pools first; `hangar get clusters -A` lists them", d.Spec.Names.Kind, list.Items[0].Namespace, list.Items[0].Name)
		}
		objects = append(objects, d)
	}
	ours, _, err := c.namespace(ctx)
	if err != nil {
		return err
	} else if !ours {
		objects = objects[1:]
	}
	found := false
	for _, object := range slices.Backward(objects) {
		err := c.Delete(ctx, object)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		found = found || err == nil
	}
	if !found {
		return ErrNotInstalled
	}
	for _, object := range objects {
		err := wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
			err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
			if err == nil {
				progress("waiting for " + object.GetName() + " to go")
			}
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
