package report

import (
	"context"
	"strings"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Triggers is a controller's source for news that does not come from the API: from a runtime, or from
// work in the background. News from before the controller starts is dropped, since it then looks
// at everything anyway.
type Triggers struct {
	mu    sync.Mutex
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start implements source.Source.
func (n *Triggers) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.queue = queue
	return nil
}

// Add has objects reconciled.
func (n *Triggers) Add(requests ...reconcile.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, request := range requests {
		if n.queue != nil {
			n.queue.Add(request)
		}
	}
}

// AddKey is Add for an object that is named as namespace/name.
func (n *Triggers) AddKey(key string) {
	namespace, name, _ := strings.Cut(key, "/")
	n.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
}
