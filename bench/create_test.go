package bench

import (
	"fmt"
	"testing"

	"github.com/hangar-project/hangar/bench/bare"
	hangarguest "github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/payload"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// create returns when the cluster is usable.
func create(b *testing.B, h *Hangar, name string) {
	h.OK(b, "create", "cluster", name, "--wait")
	AwaitUsable(b, h.Guest(b, name).Config(b), "new")
}

func requireStandby(b *testing.B, h *Hangar, name string) {
	if h.Cluster(b, "clusters", name).Status.Hangar.Standby == "" {
		b.Fatal("it took no standby")
	}
}

// BenchmarkCreate times `create cluster`, cold and from a standby. The baselines start the same programs with
// that cluster's own files, made beforehand, on an empty store.
func BenchmarkCreate(b *testing.B) {
	h, pooled := suite.New(b), suite.New(b)
	h.OK(b, "up")
	pooled.OK(b, "up", "--standby=1")
	var cold, warm, tuned, defaults, envtests Timings
	for round := range 8 {
		name := fmt.Sprint("round-", round)
		pooled.AwaitStandby(b, round)
		cold.Measure(func() { create(b, h, name) })
		r := bare.Of(b, h, name)
		h.OK(b, "destroy", "cluster", name)
		for timings, untuned := range map[*Timings]bool{&tuned: false, &defaults: true} {
			p := r.LayOut(b, untuned)
			timings.Measure(func() { p.Start(b); AwaitUsable(b, p.Config, "new") })
			p.Stop()
		}
		e := newEnvtest(b, h)
		envtests.Measure(func() { Must(e.Start())(b) })
		Check(b, e.Stop())
		warm.Measure(func() { create(b, pooled, name) })
		requireStandby(b, pooled, name)
		pooled.OK(b, "destroy", "cluster", name)
	}
	// The first round fills the page cache, and leaves the prepared data.
	drawChart(b, "../docs/create.svg", "Seconds to a usable cluster: the median, and a tick at p95", []bar{
		{"Hangar, from a standby", warm[1:], true}, {"Hangar, cold", cold[1:], true}, {"The programs bare, tuned", tuned[1:], false},
		{"The programs bare, on upstream's defaults", defaults[1:], false}, {"envtest, which has no controllers", envtests[1:], false},
	})
	Compare(b, "create cluster, cold", cold[1:], "the same programs and flags, started bare", tuned[1:], 0.75)
	Compare(b, "create cluster, cold", cold[1:], "envtest, to its return", envtests[1:], 1)
	Compare(b, "create cluster, cold", cold[1:], "those programs on upstream's defaults", defaults[1:], 1)
	Compare(b, "create cluster, from a standby", warm[1:], "the same programs and flags, started bare", tuned[1:], 0.1)
}

// BenchmarkWake times kubectl on a sleeping cluster, and a bare restart up to the gate that Hangar waits for, then kubectl.
func BenchmarkWake(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	create(b, h, "model")
	r, direct := bare.Of(b, h, "model"), h.Guest(b, "model")
	h.OK(b, "destroy", "cluster", "model")
	p := r.LayOut(b, false)
	p.Start(b)
	AwaitUsable(b, p.Config, "new")
	create(b, h, "sleeper")
	guest, id := h.Guest(b, "sleeper"), h.Cluster(b, "clusters", "sleeper").Status.Hangar.ID
	var ours, theirs Timings
	for range 8 {
		p.Stop()
		h.OK(b, "sleep", "sleeper")
		theirs.Measure(func() {
			p.StartUpTo(b, 2, false)
			api := hangarguest.API{Syncer: payload.Syncer{Guests: &cache.Cache{}}}
			Check(b, api.AwaitAnswers(b.Context(), hangarguest.Access{Config: p.Config}))
			direct.OK(b, "get", "namespace/new", "--server", p.Config.Host)
		})
		p.Stop()
		ours.Measure(func() { guest.OK(b, "get", "namespace/new") })
		h.OK(b, "wake", "sleeper")
	}
	h.OK(b, "sleep", "sleeper")
	Compare(b, "wake, to kubectl's first answer", ours[1:], "a bare restart to the same gate", theirs[1:], 1.15)
	Within(b, "a sleeping cluster's processes", float64(len(h.PIDs(b, id))), 0)
	Within(b, "a sleeping cluster's disk, MiB", float64(DiskUse(b, h.Home.Plane(id)))/(1<<20), 10)
}
