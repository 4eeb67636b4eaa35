package bench

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/embedded"
	. "github.com/hangar-project/hangar/internal/testenv"
)

func atOnce(n, limit int, each func(i int)) {
	var all errgroup.Group
	all.SetLimit(limit)
	for i := range n {
		all.Go(func() error { each(i); return nil })
	}
	_ = all.Wait() // a failure ends the benchmark
}

// usage is memory as PSS, in MiB, and processor time so far, in seconds, by program.
type usage struct{ memory, cpu map[string]float64 }

func measure(b *testing.B, planes ...map[string]int) usage {
	u := usage{map[string]float64{}, map[string]float64{}}
	for _, pids := range planes {
		for name, pid := range pids {
			p := Must(procfs.NewProc(pid))(b)
			u.memory[name] += float64(Must(p.ProcSMapsRollup())(b).Pss) / (1 << 20)
			u.cpu[name] += Must(p.Stat())(b).CPUTime()
		}
	}
	return u
}

func sum(byName map[string]float64) (total float64) {
	for _, value := range byName {
		total += value
	}
	return total
}

// BenchmarkTwenty creates 20 clusters at once, and then lets them idle beside 20 on upstream's defaults.
func BenchmarkTwenty(b *testing.B) {
	const n = 20
	h := suite.New(b)
	h.OK(b, "up")
	name := func(i int) string { return fmt.Sprint("c", i) }
	var ours, best Timings
	ours.Measure(func() { atOnce(n, n, func(i int) { create(b, h, name(i)) }) })
	var recipes []recipe
	for i := range n {
		recipes = append(recipes, recipeOf(b, h, name(i)))
	}
	atOnce(n, n, func(i int) { h.OK(b, "destroy", "cluster", name(i)) })
	startAll := func(defaults bool, limit int) (planes []*bare, took Timings) {
		for _, r := range recipes {
			planes = append(planes, r.layOut(b, defaults))
		}
		took.Measure(func() { atOnce(n, limit, func(i int) { planes[i].start(b); AwaitUsable(b, planes[i].config, "new") }) })
		return planes, took
	}
	for _, limit := range []int{3 * runtime.NumCPU(), n} {
		planes, took := startAll(false, limit)
		atOnce(n, n, func(i int) { planes[i].stop() })
		if fmt.Printf("20 bare, %d at a time: %s\n", limit, took[0]); best == nil || took[0] < best[0] {
			best = took
		}
	}
	planes, _ := startAll(true, n)
	atOnce(n, n, func(i int) { create(b, h, name(i)) })
	Compare(b, "20 clusters at once", ours, "20 bare, at the better concurrency", best, 1.2)

	var hosted, upstream []map[string]int
	for i := range n {
		hosted, upstream = append(hosted, h.PIDs(b, h.Cluster(b, "clusters", name(i)).Status.Hangar.ID)), append(upstream, planes[i].pids())
	}
	// Go collects an idle program's garbage every two minutes, so that is the span to take.
	const span = 2 * time.Minute
	time.Sleep(span)
	hostedBefore, upstreamBefore := measure(b, hosted...), measure(b, upstream...)
	time.Sleep(span)
	each := func(what string, before, after usage) (memory, cpu float64) {
		for _, name := range slices.Sorted(maps.Keys(after.memory)) {
			fmt.Printf("%s, %-24s %6.1f MiB %5.1f millicores\n", what, name, after.memory[name]/n, (after.cpu[name]-before.cpu[name])/n/span.Seconds()*1000)
		}
		return sum(after.memory) / n, (sum(after.cpu) - sum(before.cpu)) / n / span.Seconds() * 1000
	}
	memory, cpu := each("Hangar", hostedBefore, measure(b, hosted...))
	theirMemory, theirCPU := each("upstream's defaults", upstreamBefore, measure(b, upstream...))
	Within(b, fmt.Sprintf("an idle cluster's memory, %.0f MiB over %.0f", memory, theirMemory), memory/theirMemory, 0.8)
	Within(b, fmt.Sprintf("an idle cluster's CPU, %.1f millicores over %.1f", cpu, theirCPU), cpu/theirCPU, 0.6)
}

// BenchmarkThousand compares the management side at 100 clusters with itself at 1,000. 20 are awake, and the rest were made asleep.
func BenchmarkThousand(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	atOnce(20, 20, func(i int) { create(b, h, fmt.Sprint("awake-", i)) })
	management, id := h.Client(b), Must(embedded.ReadSettings(h.Home))(b).ID
	type figures struct {
		create, list, restart Timings
		own, all              float64
	}
	growTo := func(from, to int) (f figures) {
		atOnce(to-from, 4, func(i int) {
			hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "clusters", Name: fmt.Sprint("asleep-", from+i)}}
			hc.Spec.Release.Image, hc.Spec.Hangar.Power.State = "builtin:"+Kubernetes, v1beta1.PowerAsleep
			Check(b, management.Create(b.Context(), hc))
			for deadline := time.Now().Add(time.Minute); !meta.IsStatusConditionTrue(hc.Status.Conditions, v1beta1.Available); time.Sleep(200 * time.Millisecond) {
				if Check(b, management.Get(b.Context(), client.ObjectKeyFromObject(hc), hc)); time.Now().After(deadline) {
					b.Fatalf("%s: %v", hc.Name, hc.Status.Conditions)
				}
			}
		})
		time.Sleep(20 * time.Second)
		for range 3 {
			f.create.Measure(func() { create(b, h, "one-more") })
			h.OK(b, "destroy", "cluster", "one-more")
			f.list.Measure(func() { h.OK(b, "get", "clusters") })
		}
		u := measure(b, h.PIDs(b, id))
		f.own, f.all = u.memory[embedded.Operator]+u.memory[embedded.Gateway], sum(u.memory)
		fmt.Println("at", to, "clusters, MiB:", u.memory)
		// The operator has caught up when it has answered a cluster that comes after all the others.
		f.restart.Measure(func() {
			Check(b, syscall.Kill(h.PIDs(b, id)[embedded.Operator], syscall.SIGKILL))
			h.OK(b, "create", "cluster", fmt.Sprint("after-", to), "--asleep", "--wait")
		})
		return f
	}
	hundred := growTo(20, 100)
	thousand := growTo(100, 1000)
	Within(b, "operator and gateway at 1,000, MiB", thousand.own, 150)
	Within(b, "the management side's memory for each sleeping cluster, MiB", (thousand.all-hundred.all)/900, 1)
	Compare(b, "create at 1,000", thousand.create, "create at 100", hundred.create, 1.2)
	Compare(b, "get clusters at 1,000", thousand.list, "get clusters at 100", hundred.list, 10)
	Compare(b, "the operator's restart at 1,000", thousand.restart, "the operator's restart at 100", hundred.restart, 10)
}
