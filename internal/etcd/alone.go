package etcd

import (
	"context"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/raft/v3/raftpb"
)

// leadIfAlone spares a lone member the election timeout at each start, in which it would wait for a leader
// that cannot exist. Its timers can then be slow, which is what keeps it idle.
func leadIfAlone(ctx context.Context, server *etcdserver.EtcdServer) {
	own := uint64(server.MemberID())
	for ticks := time.Tick(5 * time.Millisecond); server.Lead() == 0; {
		// Raft ignores this until the member has applied its log, and so knows who else there is.
		if members := server.Cluster().Members(); len(members) > 1 {
			return
		} else if len(members) == 1 && uint64(members[0].ID) == own {
			_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &own, To: &own}) // the timeout remains
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		case <-server.StopNotify():
			return
		}
	}
}
