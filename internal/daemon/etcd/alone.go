package etcd

import (
	"context"
	"expvar"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// leadIfAlone spares a lone member the election timeout at each start, in which it would wait for a leader
// that cannot exist. Its timers can then be slow, which is what keeps it idle.
func leadIfAlone(ctx context.Context, server *etcdserver.EtcdServer) {
	own := uint64(server.MemberID())
	for ticks := time.Tick(5 * time.Millisecond); server.Lead() == 0; {
		members := server.Cluster().Members()
		if len(members) > 1 {
			return
		}
		if len(members) == 1 && uint64(members[0].ID) == own && hasAppliedItsLog() {
			// If this fails, the election timeout still applies.
			_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &own, To: &own})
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

// hasAppliedItsLog goes by Raft's own count, which etcd shows only as a variable. etcd may compact entries before it
// tells Raft that they are applied, and an election that begins in between looks for them and panics.
func hasAppliedItsLog() bool {
	variable, ok := expvar.Get("raft.status").(expvar.Func)
	if !ok {
		return false
	}
	status, ok := variable.Value().(raft.Status)
	return ok && status.Applied >= status.GetCommit()
}
