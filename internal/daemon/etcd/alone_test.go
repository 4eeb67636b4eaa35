package etcd

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hangar-project/hangar/test/framework"
)

// Each start replays more than 100 entries, after which etcd compacts its log in memory.
func TestALoneMemberLeadsAtEachStart(t *testing.T) {
	config := embed.NewConfig()
	config.Dir = t.TempDir()
	config.LogLevel = "panic"
	config.UnsafeNoFsync = true
	config.TickMs = 10_000
	config.ElectionMs = 50_000
	config.InitialElectionTickAdvance = false
	config.ListenClientUrls = nil
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	for start := range 20 {
		member := framework.Must(embed.StartEtcd(config))(t)
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second) // before any election timeout
		leadIfAlone(ctx, member.Server)
		if member.Server.Lead() == 0 {
			t.Fatalf("start %d has no leader", start)
		}
		for n := range 110 {
			framework.Must(member.Server.Put(ctx, &etcdserverpb.PutRequest{Key: fmt.Append(nil, n)}))(t)
		}
		cancel()
		member.Close()
	}
}
