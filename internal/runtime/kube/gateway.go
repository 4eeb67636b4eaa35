package kube

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"path"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// activityAnnotation, on a route's ConfigMap, has what the gateway last reported of its clients.
const activityAnnotation = "gateway.hangar.dev/news"

// A gatewayPod serves every route.
type gatewayPod struct {
	routes corev1client.ConfigMapInterface
	log    *slog.Logger
	budget *splice.Budget

	mu sync.Mutex
	// open is keyed by the name of the ConfigMap.
	open map[string]openRoute
}

type openRoute struct {
	proxy *gateway.Proxy
	route gateway.Route
	close func()
}

// RunGateway serves the routes until ctx ends: those with a host at one address, and the others each at its port.
func RunGateway(ctx context.Context, config *rest.Config, address string, log *slog.Logger, ready func()) error {
	config.QPS = -1 // a wake request cannot wait behind heartbeats
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	g := &gatewayPod{
		routes: core.ConfigMaps(Namespace),
		log:    log,
		budget: splice.NewBudget(),
		open:   map[string]openRoute{},
	}
	ours := func(o *metav1.ListOptions) { o.LabelSelector = PlaneLabel }
	source := toolscache.NewFilteredListWatchFromClient(core.RESTClient(), "configmaps", Namespace, ours)
	routes := toolscache.NewSharedInformer(source, &corev1.ConfigMap{}, 0)
	follow := func(item any) {
		key, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(item)
		record := &corev1.ConfigMap{}
		if now, found, _ := routes.GetStore().GetByKey(key); found {
			record = now.(*corev1.ConfigMap)
		}
		g.sync(ctx, path.Base(key), record.Labels[PlaneLabel], record.Data[routeKey])
	}
	handler, err := routes.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    follow,
		DeleteFunc: follow,
		UpdateFunc: func(_, now any) { follow(now) },
	})
	if err != nil {
		return err
	}
	go routes.Run(ctx.Done())
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil || !toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return err
	}
	ready()
	gateway.ServeByName(ctx, socket, g.budget, log, func(host string) *gateway.Proxy {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.open[gatewayRouteName(host)].proxy
	})
	return nil
}

// sync serves a route as its record says. An empty record is one that is gone.
func (g *gatewayPod) sync(ctx context.Context, name, id, record string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	route, err := statefile.Decode[gateway.Route]([]byte(record))
	have, isOpen := g.open[name]
	if isOpen && err == nil && have.route.SameWay(route) {
		have.proxy.Set(route)
		return
	}
	if isOpen {
		have.close()
		delete(g.open, name)
	}
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	report := func(activity gateway.Activity) error { return g.report(ctx, name, activity) }
	proxy := gateway.NewProxy(ctx, route, gateway.Share{Budget: g.budget, Owner: id}, report)
	next := openRoute{proxy: proxy, route: route, close: cancel}
	if route.Listen.IsValid() {
		shut, err := proxy.Listen(ctx, g.log)
		if err != nil {
			g.log.Error("cannot serve a route", "route", name, "error", err)
		} else {
			next.close = func() {
				cancel()
				shut()
			}
		}
	}
	g.open[name] = next
}

// report adds this pod's activity to that of the others.
func (g *gatewayPod) report(ctx context.Context, name string, activity gateway.Activity) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	route, err := g.routes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	known := activityOf(route)
	stored, _ := statefile.Decode[gateway.Route]([]byte(route.Data[routeKey]))
	if activity.WakeRequest == stored.Hold {
		known.WakeRequest = activity.WakeRequest
	}
	if activity.LastClient.After(known.LastClient) {
		known.LastClient = activity.LastClient
	}
	text, _ := json.Marshal(known) // a string and a time
	metav1.SetMetaDataAnnotation(&route.ObjectMeta, activityAnnotation, string(text))
	_, err = g.routes.Update(ctx, route, metav1.UpdateOptions{FieldManager: Gateway})
	return err
}

func activityOf(route *corev1.ConfigMap) (activity gateway.Activity) {
	_ = json.Unmarshal([]byte(route.Annotations[activityAnnotation]), &activity) // none yet
	return activity
}
