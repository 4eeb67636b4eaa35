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
	"github.com/hangar-project/hangar/bench/bare"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func atOnce(n, limit int, each func(i int)) {
	var all errgroup.Group
	all.SetLimit(limit)
	for i := range n {
		all.Go(func() error { each(i); return nil })
	}
	_ = all.Wait() // a failure ends the benchmark, in Compare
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

// twenty is the number of clusters that BenchmarkTwenty and BenchmarkIdle run.
const twenty = 20

func nameOf(i int) string { return fmt.Sprint("c", i) }

// takeRecipes destroys the clusters.
func takeRecipes(b *testing.B, h *Hangar) (recipes []bare.Recipe) {
	for i := range twenty {
		recipes = append(recipes, bare.Of(b, h, nameOf(i)))
	}
	atOnce(twenty, twenty, func(i int) { h.OK(b, "destroy", "cluster", nameOf(i)) })
	return recipes
}

func startBare(b *testing.B, recipes []bare.Recipe, defaults bool, limit int, took *Timings) (planes []*bare.Plane) {
	for _, r := range recipes {
		planes = append(planes, r.LayOut(b, defaults))
	}
	took.Measure(func() {
		atOnce(twenty, limit, func(i int) { planes[i].Start(b); AwaitUsable(b, planes[i].Config, "new") })
	})
	return planes
}

// BenchmarkTwenty creates 20 clusters at once. The bare ones start two to a processor, which beats three, and
// all at once.
func BenchmarkTwenty(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	management := h.PIDs(b, Must(embedded.ReadSettings(h.Home))(b).ID)
	var ours, theirs Timings
	for range 3 {
		before := measure(b, management)
		ours.Measure(func() { atOnce(twenty, twenty, func(i int) { create(b, h, nameOf(i)) }) })
		shared := sum(measure(b, management).cpu) - sum(before.cpu)
		var hosted, upstream []map[string]int
		for i := range twenty {
			hosted = append(hosted, h.PIDs(b, h.Cluster(b, "clusters", nameOf(i)).Status.Hangar.ID))
		}
		own := sum(measure(b, hosted...).cpu)
		planes := startBare(b, takeRecipes(b, h), false, 2*runtime.NumCPU(), &theirs)
		for _, plane := range planes {
			upstream = append(upstream, plane.PIDs())
		}
		fmt.Printf("CPU seconds: the clusters %.0f, the management side %.0f, the bare clusters %.0f\n",
			own, shared, sum(measure(b, upstream...).cpu))
		atOnce(twenty, twenty, func(i int) { planes[i].Stop() })
	}
	Compare(b, "20 clusters at once", ours, "20 bare, two to a processor", theirs, 0.8)
}

// BenchmarkIdle lets 20 clusters idle beside 20 on upstream's defaults. Those start last and few at a time, since
// on a saturated machine their controllers can lose their leases and end.
func BenchmarkIdle(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	createAll := func() { atOnce(twenty, 2*runtime.NumCPU(), func(i int) { create(b, h, nameOf(i)) }) }
	createAll()
	recipes := takeRecipes(b, h)
	createAll()
	planes := startBare(b, recipes, true, runtime.NumCPU(), new(Timings))
	var hosted, upstream []map[string]int
	for i := range twenty {
		hosted, upstream = append(hosted, h.PIDs(b, h.Cluster(b, "clusters", nameOf(i)).Status.Hangar.ID)), append(upstream, planes[i].PIDs())
	}
	// Go collects an idle program's garbage every two minutes, so that is the span to take.
	const span = 2 * time.Minute
	time.Sleep(span)
	hostedBefore, upstreamBefore := measure(b, hosted...), measure(b, upstream...)
	time.Sleep(span)
	each := func(what string, before, after usage) (memory, cpu float64) {
		for _, name := range slices.Sorted(maps.Keys(after.memory)) {
			fmt.Printf("%s, %-24s %6.1f MiB %5.1f millicores\n", what, name, after.memory[name]/twenty, (after.cpu[name]-before.cpu[name])/twenty/span.Seconds()*1000)
		}
		return sum(after.memory) / twenty, (sum(after.cpu) - sum(before.cpu)) / twenty / span.Seconds() * 1000
	}
	memory, cpu := each("Hangar", hostedBefore, measure(b, hosted...))
	theirMemory, theirCPU := each("upstream's defaults", upstreamBefore, measure(b, upstream...))
	Within(b, fmt.Sprintf("an idle cluster's memory, %.0f MiB over %.0f", memory, theirMemory), memory/theirMemory, 0.85)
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
		time.Sleep(40 * time.Second)
		u := measure(b, h.PIDs(b, id))
		for range 3 {
			f.create.Measure(func() { create(b, h, "one-more") })
			h.OK(b, "destroy", "cluster", "one-more")
			f.list.Measure(func() { h.OK(b, "get", "clusters") })
		}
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

	// The console comes last, because a machine without Chromium skips the rest.
	browser := StartBrowser(b)
	console, _ := h.Console(b)
	var page, kubectl Timings
	for range 6 {
		browser.Open(b, "about:blank")
		page.Measure(func() { browser.Open(b, console); browser.Await(b, "asleep-999") })
		browser.Open(b, "about:blank")
		kubectl.Measure(func() { h.Management().OK(b, "get", "hostedclusters", "-A") })
	}
	Compare(b, "the console's list at 1,000, in Chromium", page[1:], "kubectl get hostedclusters -A", kubectl[1:], 2)
}
