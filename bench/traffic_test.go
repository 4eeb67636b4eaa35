package bench

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/bench/bare"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func coreOf(b *testing.B, config *rest.Config) corev1client.CoreV1Interface {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType = -1, "application/vnd.kubernetes.protobuf"
	return Must(kubernetes.NewForConfig(config))(b).CoreV1()
}

func writeConfigMaps(b *testing.B, core corev1client.CoreV1Interface, namespace string, n, size int) {
	atOnce(n, 16, func(int) {
		data := make([]byte, size)
		_, _ = rand.Read(data)
		Must(core.ConfigMaps(namespace).Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text())}, BinaryData: map[string][]byte{"d": data}}, metav1.CreateOptions{}))(b)
	})
}

// watchWrites has each of many watches see the same writes, and returns how many ended early and had to be resumed.
func watchWrites(b *testing.B, core corev1client.CoreV1Interface, watchers, writes int) int {
	const namespace = "kube-public"
	configMaps := core.ConfigMaps(namespace)
	watchFrom := func(version string) watch.Interface {
		return Must(configMaps.Watch(b.Context(), metav1.ListOptions{ResourceVersion: version}))(b)
	}
	listed := Must(configMaps.List(b.Context(), metav1.ListOptions{}))(b).ResourceVersion
	watches := make([]watch.Interface, watchers)
	atOnce(watchers, 16, func(i int) { watches[i] = watchFrom(listed) })
	writeConfigMaps(b, core, namespace, writes, 100)
	var resumed atomic.Int32
	atOnce(watchers, watchers, func(i int) {
		defer func() { watches[i].Stop() }()
		for seen, version := 0, listed; seen < writes; {
			event, open := <-watches[i].ResultChan()
			if !open {
				resumed.Add(1)
				watches[i] = watchFrom(version)
				continue
			}
			if event.Type != watch.Added {
				b.Errorf("a watch got %v", event)
				return
			}
			version = event.Object.(*corev1.ConfigMap).ResourceVersion
			seen++
		}
	})
	return int(resumed.Load())
}

// droppedWatches is how many watches of ConfigMaps the API server has ended because their buffers were full.
func droppedWatches(b *testing.B, core corev1client.CoreV1Interface) int {
	metrics := Must(core.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(b.Context()))(b)
	match := regexp.MustCompile(`(?m)^apiserver_terminated_watchers_total\{.*resource="configmaps".*\} (\d+)$`).FindSubmatch(metrics)
	if match == nil {
		return 0
	}
	return Must(strconv.Atoi(string(match[1])))(b)
}

// BenchmarkGateway does the same work through the gateway and past it. At 0.9 of the throughput it takes 1.11 times as long.
func BenchmarkGateway(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	create(b, h, "busy")
	through, direct := coreOf(b, h.Guest(b, "busy").Config(b)), coreOf(b, bare.Of(b, h, "busy").Config)
	writeConfigMaps(b, direct, "new", 500, 100<<10)
	management := h.PIDs(b, Must(embedded.ReadSettings(h.Home))(b).ID)
	resumed := map[corev1client.CoreV1Interface]int{}
	for what, work := range map[string]func(corev1client.CoreV1Interface){
		"1,000 small writes": func(core corev1client.CoreV1Interface) { writeConfigMaps(b, core, "default", 1000, 100) },
		"a list of 50 MiB": func(core corev1client.CoreV1Interface) {
			Must(core.ConfigMaps("new").List(b.Context(), metav1.ListOptions{}))(b)
		},
		"20 events to each of 1,000 watches": func(core corev1client.CoreV1Interface) {
			resumed[core] += watchWrites(b, core, 1000, 20)
		},
	} {
		var ours, theirs Timings
		const rounds = 22
		before := measure(b, management).cpu[embedded.Gateway]
		for range rounds / 2 {
			ours.Measure(func() { work(through) })
			theirs.Measure(func() { work(direct) })
			theirs.Measure(func() { work(direct) })
			ours.Measure(func() { work(through) })
		}
		fmt.Printf("\n%s: the gateway used %.0f ms of CPU in a round", what, (measure(b, management).cpu[embedded.Gateway]-before)*1000/rounds)
		Compare(b, what+", through the gateway", ours[1:], "the same, direct", theirs[1:], 1/0.9)
	}
	dropped := droppedWatches(b, direct)
	fmt.Printf("\nwatches that ended early: %d through the gateway, %d direct; the API server dropped %d as too slow\n",
		resumed[through], resumed[direct], dropped)
	if resumed[through]+resumed[direct] > dropped {
		b.Error("watches ended that the API server did not drop")
	}
}

// BenchmarkLoad fills a cluster with 5,000 Pods and 10,000 ConfigMaps, in ten steps that take turns with upstream's defaults. Neither goes through the gateway.
func BenchmarkLoad(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	create(b, h, "model")
	r := bare.Of(b, h, "model")
	h.OK(b, "destroy", "cluster", "model")
	p := r.LayOut(b, true)
	p.Start(b)
	AwaitUsable(b, p.Config, "new")
	create(b, h, "busy")
	var ours, theirs, ourSingles, theirSingles Timings
	sides := []struct {
		took, singles *Timings
		core          corev1client.CoreV1Interface
	}{{&ours, &ourSingles, coreOf(b, bare.Of(b, h, "busy").Config)}, {&theirs, &theirSingles, coreOf(b, p.Config)}}
	for range 10 {
		for _, side := range sides {
			side.singles.Measure(func() {
				for range 100 {
					writeConfigMaps(b, side.core, "default", 1, 100)
				}
			})
			side.took.Measure(func() {
				writeConfigMaps(b, side.core, "new", 1000, 1<<10)
				atOnce(500, 16, func(int) {
					// The gate keeps a scheduler with no node from working on through the other side's turn.
					Must(side.core.Pods("new").Create(b.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text())}, Spec: corev1.PodSpec{
						SchedulingGates: []corev1.PodSchedulingGate{{Name: "example.com/never"}}, Containers: []corev1.Container{{Name: "c", Image: "apps.invalid/app"}},
					}}, metav1.CreateOptions{}))(b)
				})
			})
		}
		slices.Reverse(sides)
	}
	Compare(b, "500 Pods and 1,000 ConfigMaps", ours, "the same, on upstream's defaults", theirs, 1/0.95)
	Compare(b, "100 writes, one at a time", ourSingles, "the same, on upstream's defaults", theirSingles, 1/0.95)
}
