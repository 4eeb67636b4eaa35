package kube

import (
	"cmp"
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

// newsAnnotation, on a route's ConfigMap, has what a gateway last told of its clients. Hangar's own
// writes keep it, since its prefix is not theirs.
const newsAnnotation = "gateway.hangar.dev/news"

// doors are a gateway pod's, by the name of their ConfigMap.
type doors struct {
	routes corev1client.ConfigMapInterface
	log    *slog.Logger
	budget *splice.Budget

	mu   sync.Mutex
	open map[string]*door
}

type door struct {
	*gateway.Door
	route gateway.Route
	close func()
}

// RunGateway serves the routes until ctx ends: those with a host at one address, and the others each at its port.
func RunGateway(ctx context.Context, config *rest.Config, address string, log *slog.Logger, ready func()) error {
	config.QPS = -1 // a knock cannot wait behind heartbeats
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	d := &doors{routes: core.ConfigMaps(Namespace), log: log, budget: splice.NewBudget(), open: map[string]*door{}}
	routes := toolscache.NewSharedInformer(toolscache.NewFilteredListWatchFromClient(core.RESTClient(), "configmaps", Namespace, func(o *metav1.ListOptions) { o.LabelSelector = PlaneLabel }), &corev1.ConfigMap{}, 0)
	follow := func(item any) {
		key, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(item)
		record := &corev1.ConfigMap{}
		if now, found, _ := routes.GetStore().GetByKey(key); found {
			record = now.(*corev1.ConfigMap)
		}
		d.follow(ctx, path.Base(key), record.Labels[PlaneLabel], record.Data[routeKey])
	}
	handler, err := routes.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: follow, DeleteFunc: follow, UpdateFunc: func(_, now any) { follow(now) }})
	if err != nil {
		return err
	}
	go routes.Run(ctx.Done())
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil || !toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return err
	}
	ready()
	gateway.ServeByName(ctx, socket, d.budget, log, func(host string) *gateway.Door {
		d.mu.Lock()
		defer d.mu.Unlock()
		return cmp.Or(d.open[gatewayRouteName(host)], &door{}).Door
	})
	return nil
}

// follow makes a door be as its record says. An empty record is one that is gone.
func (d *doors) follow(ctx context.Context, name, id, record string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	route, err := statefile.Decode[gateway.Route]([]byte(record))
	if have := d.open[name]; have != nil && err == nil && have.route.SameWay(route) {
		have.Set(route)
		return
	} else if have != nil {
		have.close()
		delete(d.open, name)
	}
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	tell := func(news gateway.News) error { return d.tell(ctx, name, news) }
	share := gateway.Share{Budget: d.budget, Owner: id}
	next := &door{route: route, close: cancel, Door: gateway.NewDoor(ctx, route, share, tell)}
	if d.open[name] = next; !route.Listen.IsValid() {
		return
	}
	if shut, err := next.Listen(ctx, d.log); err != nil {
		d.log.Error("cannot serve a route", "route", name, "error", err)
	} else {
		next.close = func() { cancel(); shut() }
	}
}

// tell adds this pod's news to that of the others.
func (d *doors) tell(ctx context.Context, name string, news gateway.News) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	route, err := d.routes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	known := newsOf(route)
	if stored, _ := statefile.Decode[gateway.Route]([]byte(route.Data[routeKey])); news.Knocked == stored.Hold {
		known.Knocked = news.Knocked
	}
	if news.LastClient.After(known.LastClient) {
		known.LastClient = news.LastClient
	}
	text, _ := json.Marshal(known) // a string and a time
	metav1.SetMetaDataAnnotation(&route.ObjectMeta, newsAnnotation, string(text))
	_, err = d.routes.Update(ctx, route, metav1.UpdateOptions{})
	return err
}

func newsOf(route *corev1.ConfigMap) (news gateway.News) {
	_ = json.Unmarshal([]byte(route.Annotations[newsAnnotation]), &news) // none yet
	return news
}
