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
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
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
	c, err := client.New(config, client.Options{
		Scheme:     scheme(),
		FieldOwner: "hangar-install",
		Log:        logr.FromSlogHandler(slog.DiscardHandler),
	})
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
		err := c.Get(ctx, client.ObjectKeyFromObject(want), have)
		switch {
		case apierrors.IsNotFound(err):
			continue
		case err != nil:
			return nil, err
		case have.Labels[managedByLabel] != hangar:
			return nil, fmt.Errorf("the CRD %s is not Hangar's, so HyperShift seems to be installed here, "+
				"and nothing was changed\n"+
				"  use another cluster, or remove HyperShift first: two operators cannot share that kind", have.Name)
		}
		found = append(found, have)
	}
	return found, nil
}

// oldestManagement has the pod fields that the runtime uses.
const oldestManagement = 30

// check finds what would keep an installation from working, before anything is changed.
func (c Cluster) check(ctx context.Context, s Settings) error {
	if _, err := c.ownDefinitions(ctx); err != nil {
		return err
	}
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return err
	}
	version, err := api.ServerVersion()
	if err != nil {
		return err
	}
	if kubeversion.Minor(version.GitVersion) < oldestManagement {
		return fmt.Errorf("the cluster runs Kubernetes %s, and Hangar needs 1.%d or newer",
			version.GitVersion, oldestManagement)
	}
	if s.PriorityClass != "" && s.PriorityClass != kube.Priority {
		if err := c.Get(ctx, client.ObjectKey{Name: s.PriorityClass}, &schedulingv1.PriorityClass{}); err != nil {
			return fmt.Errorf("--control-plane-priority-class: %w\n  create that class first: no pod could be made without it",
				err)
		}
	}
	routes, err := kube.ServesRoutes(c.RESTMapper())
	if err != nil {
		return err
	}
	// Any other failure, such as having no node yet, is for each cluster to report.
	if _, _, err := s.Default(ctx, c, routes); errors.Is(err, kube.ErrNoDefaultAddress) {
		return fmt.Errorf("nothing was changed: %w; clusters that exist keep their addresses", err)
	}
	return nil
}

// Install makes an installation, or changes it in place.
func (c Cluster) Install(ctx context.Context, s Settings) error {
	objects, err := Objects(s)
	if err != nil {
		return err
	}
	if err := c.check(ctx, s); err != nil {
		return err
	}
	ours, exists, err := c.namespace(ctx)
	if err != nil {
		return err
	}
	// A namespace that was there before stays its owner's, and so outlasts an uninstall.
	if exists && !ours {
		objects = objects[1:]
	}
	if err := operator.InstallDefinitions(ctx, c.config); err != nil {
		return err
	}
	for _, object := range objects {
		plain, err := kube.Declared(object)
		if err == nil {
			err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(plain), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying the %s %s: %w\n  fix that, and install again", plain.GetKind(), object.GetName(), err)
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
			template, done, err := c.rollout(ctx, name)
			if err != nil {
				return false, err
			}
			var pods corev1.PodList
			if err := c.List(ctx, &pods, client.InNamespace(kube.Namespace), client.MatchingLabels(Pods(name))); err != nil {
				return false, err
			}
			for _, pod := range pods.Items {
				message, timeout := kube.Diagnose(&pod)
				if message == "" || !isOf(&pod, template) {
					continue
				}
				if time.Since(pod.CreationTimestamp.Time) >= timeout {
					return false, errors.New(name + " " + message)
				}
				state, _, _ = strings.Cut(name+" "+message, "\n")
			}
			progress(state)
			return done, nil
		})
		if ctx.Err() != nil {
			return fmt.Errorf("%s: %w", state, context.Cause(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isOf(pod *corev1.Pod, template corev1.PodTemplateSpec) bool {
	return pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Image == template.Spec.Containers[0].Image &&
		maps.Equal(pod.Annotations, labels.Merge(pod.Annotations, template.Annotations))
}

// rollout reports whether a Deployment or DaemonSet has all its pods, ready and of the template that it returns.
func (c Cluster) rollout(ctx context.Context, name string) (corev1.PodTemplateSpec, bool, error) {
	var d appsv1.Deployment
	var set appsv1.DaemonSet
	key := client.ObjectKey{Namespace: kube.Namespace, Name: name}
	if err := c.Get(ctx, key, &set); !apierrors.IsNotFound(err) {
		s := set.Status
		done := s.ObservedGeneration == set.Generation &&
			s.UpdatedNumberScheduled == s.DesiredNumberScheduled && s.NumberUnavailable == 0
		return set.Spec.Template, done, err
	}
	if err := c.Get(ctx, key, &d); err != nil {
		return d.Spec.Template, false, err
	}
	s := d.Status
	done := s.ObservedGeneration == d.Generation && s.UpdatedReplicas == *d.Spec.Replicas &&
		s.AvailableReplicas == s.Replicas && s.Replicas == s.UpdatedReplicas
	return d.Spec.Template, done, nil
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
		version := schema.GroupVersion{Group: d.Spec.Group, Version: d.Spec.Versions[0].Name}
		list.SetGroupVersionKind(version.WithKind(d.Spec.Names.ListKind))
		if err := c.List(ctx, list, client.Limit(1)); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return err
		}
		if len(list.Items) > 0 && d.Spec.Names.Kind == "Machine" {
			return fmt.Errorf("the Machine %s still exists, and nothing was removed\n"+
				"  destroy its cluster first; if that is gone, delete the Machine", client.ObjectKeyFromObject(&list.Items[0]))
		}
		// Hangar's other kinds are only records.
		if len(list.Items) > 0 && d.Spec.Group != hangarv1.GroupVersion.Group {
			return fmt.Errorf("the %s %s still exists, and nothing was removed\n"+
				"  destroy the clusters and pools first; `hangar get clusters -A` lists them",
				d.Spec.Names.Kind, client.ObjectKeyFromObject(&list.Items[0]))
		}
		objects = append(objects, d)
	}
	if n, err := standby.Count(ctx, standby.InCluster(c, kube.Namespace)); err != nil {
		return err
	} else if n > 0 {
		return errors.New("standbys still exist, and nothing was removed\n" +
			"  run `hangar install --standby 0`, and try again once the operator has removed them")
	}
	ours, _, err := c.namespace(ctx)
	if err != nil {
		return err
	}
	if !ours {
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
