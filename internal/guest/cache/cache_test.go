package cache

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/test/apiserver"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestClientsAreSharedByIDAddressAndCredential(t *testing.T) {
	var guests Cache
	config := rest.Config{Host: "https://127.0.0.1:1", BearerToken: "a"}
	first := Must(guests.Get(t.Context(), "one", &config))(t)
	for name, tc := range map[string]struct {
		id     string
		config rest.Config
		shared bool
	}{
		"the same cluster":   {"one", config, true},
		"another cluster":    {"two", config, false},
		"another address":    {"one", rest.Config{Host: "https://127.0.0.1:2", BearerToken: "a"}, false},
		"another credential": {"one", rest.Config{Host: config.Host, BearerToken: "b"}, false},
	} {
		if shared := Must(guests.Get(t.Context(), tc.id, &tc.config))(t) == first; shared != tc.shared {
			t.Errorf("%s: shared is %t", name, shared)
		}
	}
}

// goroutinesIn counts those whose stack mentions a function.
func goroutinesIn(function string) (count int) {
	stacks := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, function) {
			count++
		}
	}
	return count
}

func TestAClusterLastsAsLongAsItsHolders(t *testing.T) {
	server := Must(apiserver.Start(t.Context(), filepath.Join(KubernetesDir(t, Kubernetes), "kube-apiserver")))(t)
	defer server.Stop()
	configMaps := Must(kubernetes.NewForConfig(server.Config))(t).CoreV1().ConfigMaps("default")
	create := func(name string, labels map[string]string) {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		Must(configMaps.Create(t.Context(), object, metav1.CreateOptions{}))(t)
	}
	create("other", nil)
	const connection, informer = "readLoop", "(*informer).run"
	connections := goroutinesIn(connection)

	var guests Cache
	query := Query{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), LabelSelector: "watched"}
	hold := func() (Lister[corev1.ConfigMap], async.Signal, context.CancelFunc) {
		ctx, release := context.WithCancel(t.Context())
		cluster := Must(guests.Get(ctx, "id", server.Config))(t)
		changed := async.NewSignal()
		return Must(Watch[corev1.ConfigMap](ctx, cluster, query, changed))(t), changed, release
	}
	first, _, releaseFirst := hold()
	second, changed, releaseSecond := hold()
	if first != second {
		t.Error("each holder has an informer of its own")
	}

	releaseFirst()
	create("wanted", map[string]string{"watched": ""})
	for second.Get("default", "wanted") == nil {
		<-changed
	}
	if all := second.List(); len(all) != 1 || all[0].ManagedFields != nil {
		t.Errorf("the informer has %v", all)
	}
	if goroutinesIn(informer) != 1 || goroutinesIn(connection) != connections+1 {
		t.Errorf("%d informers on %d connections", goroutinesIn(informer), goroutinesIn(connection)-connections)
	}

	releaseSecond()
	Eventually(t, func() error {
		if left := goroutinesIn(informer) + goroutinesIn(connection) - connections; left > 0 {
			return fmt.Errorf("%d informers and connections are left", left)
		}
		guests.mu.Lock()
		defer guests.mu.Unlock()
		if len(guests.clusters) > 0 {
			return errors.New("the cluster is still in the cache")
		}
		return nil
	})
}
