package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

const (
	fieldManager = "hangar"
	// payloadLabel is on each object of the payload, so that only those are watched.
	payloadLabel   = "hangar.dev/payload"
	requestTimeout = 30 * time.Second
)

// objects applies manifests to one guest, and only when the object has changed since it last did.
type objects struct {
	dynamic  dynamic.Interface
	metadata metadata.Interface
	mapper   meta.RESTMapper
	stop     <-chan struct{}
	wake     chan<- struct{}
	// firsts counts the manifests that have been carried out for the first time.
	firsts atomic.Int64

	mu      sync.Mutex
	watches map[schema.GroupVersionResource]cache.Store
	known   map[manifests.ID]*unstructured.Unstructured
	strays  map[holdup]bool
}

func newObjects(ctx context.Context, config *rest.Config, wake chan<- struct{}) (*objects, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	patient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { utilnet.CloseIdleConnectionsFor(patient.Transport) })
	bounded := &http.Client{Transport: patient.Transport, Timeout: requestTimeout}
	o := &objects{stop: ctx.Done(), wake: wake, watches: map[schema.GroupVersionResource]cache.Store{}, known: map[manifests.ID]*unstructured.Unstructured{}, strays: map[holdup]bool{}}
	var errs [3]error
	o.dynamic, errs[0] = dynamic.NewForConfigAndClient(config, bounded)
	o.metadata, errs[1] = metadata.NewForConfigAndClient(config, patient)
	o.mapper, errs[2] = apiutil.NewDynamicRESTMapper(config, bounded)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return o, nil
}

// watch returns the names and versions of a resource's objects, and has each change wake the syncer.
func (o *objects) watch(resource schema.GroupVersionResource) cache.Store {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watches[resource] == nil {
		informer := metadatainformer.NewFilteredMetadataInformer(o.metadata, resource, "", 0, nil, func(options *metav1.ListOptions) {
			if resource != clusterOperators() { // any of those may object to an upgrade
				options.LabelSelector = payloadLabel
			}
		}).Informer()
		nudge := func(any) {
			select {
			case o.wake <- struct{}{}:
			default:
			}
		}
		_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // the next pass meets the same error
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: nudge, DeleteFunc: nudge, UpdateFunc: func(_, now any) { nudge(now) }})
		go informer.Run(o.stop)
		o.watches[resource] = informer.GetStore()
	}
	return o.watches[resource]
}

// ensure returns the object as the guest has it, or nil for a manifest that deletes.
func (o *objects) ensure(ctx context.Context, m manifests.Manifest) (*unstructured.Unstructured, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	o.mu.Lock()
	live, done := o.known[m.ID()]
	o.mu.Unlock()
	if done && m.Deletes() {
		return nil, nil
	}
	kind := m.GroupVersionKind()
	mapping, err := o.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil && (!m.Deletes() || !meta.IsNoMatchError(err)) {
		return nil, err
	} else if err == nil {
		want := m.DeepCopy()
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			want.SetNamespace("")
		} else if want.GetNamespace() == "" {
			return nil, errors.New("it names no namespace")
		}
		api := o.dynamic.Resource(mapping.Resource).Namespace(want.GetNamespace())
		if m.Deletes() {
			if err = api.Delete(ctx, want.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); apierrors.IsNotFound(err) {
				err = nil
			}
		} else if seen, ok, _ := o.watch(mapping.Resource).Get(want); !ok || live == nil || seen.(metav1.Object).GetResourceVersion() != live.GetResourceVersion() {
			live, err = o.write(ctx, api, want, m)
		}
		if err != nil {
			return nil, err
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.known[m.ID()] = live; !done {
		o.firsts.Add(1)
	}
	return live, nil
}

var undeclaredField = regexp.MustCompile(`: ((?:\.\w+)+): field not declared in schema`)

func (o *objects) write(ctx context.Context, api dynamic.ResourceInterface, want *unstructured.Unstructured, m manifests.Manifest) (*unstructured.Unstructured, error) {
	if m.CreateOnly() {
		if live, err := api.Get(ctx, want.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return live, err
		}
	}
	status := want.Object["status"]
	unstructured.RemoveNestedField(want.Object, "status")
	unstructured.RemoveNestedField(want.Object, "metadata", "creationTimestamp")
	addRequiredFields(want)
	labels := map[string]string{payloadLabel: "true"}
	maps.Copy(labels, want.GetLabels())
	want.SetLabels(labels)
	for {
		live, err := api.Apply(ctx, want.GetName(), want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err == nil && m.OwnsStatus && status != nil {
			only := &unstructured.Unstructured{Object: map[string]any{"status": status}}
			only.SetGroupVersionKind(want.GroupVersionKind())
			only.SetName(want.GetName())
			return api.ApplyStatus(ctx, want.GetName(), only, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		}
		// Server-side apply refuses a stray field that OpenShift's operator would drop. Such a release still has to install.
		stray := undeclaredField.FindStringSubmatch(fmt.Sprint(err))
		if stray == nil {
			return live, err
		}
		path := strings.Split(stray[1][1:], ".")
		if _, there, _ := unstructured.NestedFieldNoCopy(want.Object, path...); !there {
			return nil, err
		}
		unstructured.RemoveNestedField(want.Object, path...)
		o.mu.Lock()
		o.strays[holdup{id: m.ID(), why: stray[1][1:]}] = true
		o.mu.Unlock()
	}
}

// dropped lists the fields that have been left out of objects.
func (o *objects) dropped() []holdup {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.strays))
}
