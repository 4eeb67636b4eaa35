package bench

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hangar-project/hangar/bench/bare"
	"github.com/hangar-project/hangar/pkg/hangartest"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

const definitions, objects = 100, 5000

// fill creates the CRDs and their objects as fast as the server takes them, 64 at a time.
func fill(b *testing.B, config *rest.Config) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	api := Must(discovery.NewDiscoveryClientForConfig(config))(b).RESTClient()
	post := func(path, body string) {
		Check(b, wait.PollUntilContextTimeout(b.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return api.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body([]byte(body)).Do(ctx).Error() == nil, nil
		}))
	}
	atOnce(definitions, 64, func(i int) {
		post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{"metadata": {"name": "k%[1]ds.example.com"},
"spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "K%[1]d", "plural": "k%[1]ds"}, "versions": [{"name": "v1",
"served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, i))
	})
	atOnce(objects, 64, func(i int) {
		post(fmt.Sprintf("/apis/example.com/v1/k%ds", i*definitions/objects), fmt.Sprintf(
			`{"apiVersion": "example.com/v1", "kind": "K%d", "metadata": {"name": "o%d"}, "spec": "%01000d"}`, i*definitions/objects, i, i))
	})
}

// clone returns when the copy of the source is usable.
func clone(b *testing.B, h *Hangar) {
	h.OK(b, "clone", "source", "copy")
	AwaitUsable(b, h.Guest(b, "copy").Config(b), "other")
}

// BenchmarkClone copies a cluster with 100 CRDs and 5,000 objects of 1 KiB, cold and then from standbys.
func BenchmarkClone(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	create(b, h, "model")
	recipe := bare.Of(b, h, "model")
	h.OK(b, "destroy", "cluster", "model")
	create(b, h, "source")
	fill(b, h.Guest(b, "source").Config(b))
	var ours, theirs Timings
	for range 3 {
		ours.Measure(func() { clone(b, h) })
		h.Guest(b, "copy").OK(b, "get", "k99s/o4999")
		h.OK(b, "destroy", "cluster", "copy")
		p := recipe.LayOut(b, false)
		theirs.Measure(func() { p.Start(b); AwaitUsable(b, p.Config, "new"); fill(b, p.Config) })
		p.Stop()
	}
	Compare(b, "clone", ours, "a bare start, and creating the objects", theirs, 0.25)

	h.OK(b, "sleep", "source")
	h.OK(b, "up", "--standby=1", "--standby-clone-of=source")
	var warm Timings
	for round := range 3 {
		h.AwaitStandby(b, round)
		warm.Measure(func() { clone(b, h) })
		requireStandby(b, h, "copy")
		h.OK(b, "destroy", "cluster", "copy")
	}
	Compare(b, "clone, from a standby", warm, "a bare start, and creating the objects", theirs, 0.25)
}

// BenchmarkTests starts and stops a cluster for each of 20 tests, one to a processor as `go test` runs them.
func BenchmarkTests(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	b.Setenv("HANGARTEST_BINARY", h.Binary)
	b.Setenv("HANGARTEST_HOME", string(h.Home))
	var ours, theirs Timings
	ours.Measure(func() {
		atOnce(twenty, runtime.NumCPU(), func(int) { Check(b, Must(hangartest.Start(b.Context()))(b).Stop()) })
	})
	h.OK(b, "destroy", "cluster", "--all")
	var environments []*envtest.Environment
	for range twenty {
		environments = append(environments, newEnvtest(b, h))
	}
	theirs.Measure(func() {
		atOnce(twenty, runtime.NumCPU(), func(i int) {
			Must(environments[i].Start())(b)
			Check(b, environments[i].Stop())
		})
	})
	Compare(b, "20 tests with hangartest", ours, "with envtest", theirs, 0.8)
}

// BenchmarkVersion times a command that does nothing but start.
func BenchmarkVersion(b *testing.B) {
	h := suite.New(b)
	var ours, theirs Timings
	for range 22 {
		ours.Measure(func() { h.OK(b, "version") })
		theirs.Measure(func() { Run(b, Command(b, Program(b, "kubectl"), "version", "--client")).OK(b) })
	}
	Compare(b, "hangar version", ours[1:], "kubectl version --client", theirs[1:], 1)
}
