// Package model_test drives random sequences of operations, spec changes, crashes and lost objects through the real
// controllers and the fake runtime, and checks the design's invariants after each step.
package model_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

const (
	// Each sequence has its own cluster. Those of a batch share an operator, and so its crashes.
	batchSize = 10
	stepCount = 6

	// No API server starts with these.
	badVersion   = controllertest.PatchedKubernetes
	badVerbosity = "13"
)

func TestRandomSequences(t *testing.T) {
	sequences := Must(strconv.Atoi(cmp.Or(os.Getenv("HANGAR_TEST_SEQUENCES"), "10")))(t)
	seed := Seed(t)
	for first := 0; first < sequences; first += batchSize {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) { runBatch(t, rand.New(rand.NewPCG(seed, uint64(first)))) })
	}
}

func runBatch(t *testing.T, random *rand.Rand) {
	env := controllertest.New(t, controllertest.Capabilities(runtime.Capabilities{MaxReplicas: 3, FilePaths: true}))
	apiServer := fake.Named(v1beta1.KubeAPIServer)
	env.Runtime.Fail(fake.AnyPlane, "a bad release", apiServer, fake.Version(badVersion))
	env.Runtime.Fail(fake.AnyPlane, "a bad flag", apiServer, fake.FlagIs("v", badVerbosity))

	// round lets the controllers work on what was done to the clusters. The operator may crash at any write.
	round := func(act func()) {
		crashAfter := 1 + random.IntN(20*batchSize)
		act()
		if !env.Running() {
			env.Start(t)
		}
		env.CrashAfter(crashAfter)
		env.Settle(t)
		env.CrashAfter(0)
		if !env.Running() {
			env.Start(t)
			env.Settle(t)
		}
	}

	var clusters []*cluster
	round(func() {
		for i := range batchSize {
			clusters = append(clusters, newCluster(t, env, fmt.Sprint("c", i), random))
		}
	})
	for _, c := range clusters {
		c.Ready(t)
		c.begin(t)
	}
	for range stepCount {
		round(func() {
			for _, c := range clusters {
				c.takeStep(t, random)
			}
			// Operations are left halfway for as long as the clock stands and a fault stays.
			env.Clock.Jump(pick(random, 0, 0, 6*time.Second, 6*time.Second, 6*time.Minute))
		})
		for _, c := range clusters {
			c.checkSafety(t)
		}
		checkNothingLeaks(t, env, clusters)
	}

	for _, c := range clusters {
		c.repairAll(t)
	}
	for _, c := range clusters {
		c.FastForward(t)
		c.checkSafety(t)
		c.withdrawWhatFailed(t)
	}
	for _, c := range clusters {
		c.FastForward(t)
		c.checkSafety(t)
		c.checkConverged(t)
	}
	env.RequireNoWrites(t, func() { env.Start(t) })

	round(func() {
		for _, c := range clusters {
			Check(t, c.TryDelete(t))
		}
	})
	for _, c := range clusters {
		c.AwaitGone(t)
	}
	checkNothingLeaks(t, env, nil)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
