package local_test

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/contract"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == contract.PuppetCommand {
		contract.RunPuppet(os.Args[2:])
	}
	m.Run()
}

var loopback = netip.MustParseAddr("127.0.0.1")

func TestContract(t *testing.T) {
	h := home.Home(t.TempDir())
	log := slog.New(slog.DiscardHandler)
	Check(t, h.Create())
	puppet := Must(store.At(h.Store()).AddFile("puppet", "/proc/self/exe"))(t)
	policy := supervisor.DefaultPolicy()
	policy.MinBackoff = time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var errs [2]error
	running.Go(func() { errs[0] = supervisor.Run(ctx, h, policy, log) })
	running.Go(func() { errs[1] = gateway.Run(ctx, h, log, nil) })
	contract.Test(t, contract.Subject{Runtime: local.New(h, loopback), Puppet: puppet})
	cancel()
	running.Wait()
	Check(t, errors.Join(errs[:]...))
}

func TestAPortOfAStoppedClusterIsNotGivenAway(t *testing.T) {
	h := home.Home(t.TempDir())
	needs := workload.Needs{Listeners: []workload.Listener{{
		PortID: workload.PortID{Workload: "api", Port: "https"},
		Publish: &workload.Publishing{
			Strategy: v1beta1.ServicePublishingStrategy{
				NodePort: &v1beta1.NodePortPublishingStrategy{Address: "localhost", Port: 31000},
			},
		},
	}}}
	Must(local.New(h, loopback).Expose(t.Context(), runtime.Plane{ID: "first"}, needs))(t)
	_, err := local.New(h, loopback).Expose(t.Context(), runtime.Plane{ID: "second"}, needs)
	if !errors.Is(err, runtime.ErrAddressTaken) {
		t.Errorf("got %v", err)
	}
}
