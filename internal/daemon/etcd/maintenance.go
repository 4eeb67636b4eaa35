package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A maintainer keeps one member's store small, and lets it take writes again once it is under its quota.
// It runs inside the member, so it needs no operator. The API server does the everyday compacting.
type maintainer struct {
	server *etcdserver.EtcdServer
	quota  int64
	// compacted is the revision of the last compaction that a full store called for.
	compacted int64
}

const (
	maintenanceInterval = 5 * time.Second
	// slot is one member's turn. Defragmenting stops a member, so no two do it at once.
	slot = 20 * time.Second
	// leastWaste is worth such a stop, unless the quota is small.
	leastWaste = 64 << 20
)

func (m *maintainer) run(ctx context.Context) {
	ticks := time.Tick(maintenanceInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := m.maintain(ctx); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "maintaining the store:", err)
		}
	}
}

func (m *maintainer) maintain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	alarms := m.spaceAlarms()
	full := len(alarms) > 0
	if full {
		if err := m.compact(ctx); err != nil {
			return err
		}
	}
	store := m.server.Backend()
	store.ForceCommit()
	if !full && m.crowdsDisk(false) {
		return m.stopWrites(ctx)
	}
	if (full || m.inOwnSlot()) && wasteful(store.Size(), store.SizeInUse(), m.quota, full) {
		if err := m.defragment(); err != nil {
			return err
		}
	}
	if full && store.Size() < m.quota-m.quota/20 && !m.crowdsDisk(true) {
		return m.disarm(ctx, alarms)
	}
	return nil
}

func (m *maintainer) memberIDs() []uint64 {
	var ids []uint64
	for _, member := range m.server.Cluster().Members() {
		ids = append(ids, uint64(member.ID))
	}
	return ids
}

// spaceAlarms are this member's own, and those of members that are gone: an alarm comes along with a snapshot.
func (m *maintainer) spaceAlarms() []*etcdserverpb.AlarmMember {
	members := m.memberIDs()
	return slices.DeleteFunc(m.server.Alarms(), func(alarm *etcdserverpb.AlarmMember) bool {
		anothers := alarm.MemberID != uint64(m.server.MemberID()) && slices.Contains(members, alarm.MemberID)
		return alarm.Alarm != etcdserverpb.AlarmType_NOSPACE || anothers
	})
}

func (m *maintainer) inOwnSlot() bool {
	members := m.memberIDs()
	current := int(time.Now().UnixNano()/int64(slot)) % max(len(members), 1)
	return current == slices.Index(members, uint64(m.server.MemberID()))
}

func (m *maintainer) compact(ctx context.Context) error {
	revision := m.server.KV().Rev()
	if revision == m.compacted {
		return nil
	}
	_, err := m.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		return err
	}
	m.compacted = revision
	return nil
}

func (m *maintainer) defragment() error {
	store := m.server.Backend()
	_, free, err := statefile.Room(m.server.Cfg.DataDir)
	if err == nil && free < store.SizeInUse()+leastWaste {
		return errors.New("it is not defragmented, since the disk has no room for a copy")
	}
	before := store.Size()
	if err := m.server.Defragment(); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "defragmented the store from %d to %d bytes\n", before, store.Size())
	return nil
}

func (m *maintainer) disarm(ctx context.Context, alarms []*etcdserverpb.AlarmMember) error {
	for _, alarm := range alarms {
		_, err := m.server.Alarm(ctx, &etcdserverpb.AlarmRequest{
			Action:   etcdserverpb.AlarmRequest_DEACTIVATE,
			MemberID: alarm.MemberID,
			Alarm:    alarm.Alarm,
		})
		if err != nil {
			return err
		}
	}
	fmt.Fprintln(os.Stderr, "the store is under its quota, and takes writes again")
	return nil
}

// stopWrites does what etcd does at its quota.
func (m *maintainer) stopWrites(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "the disk is nearly full, so this large store takes no writes but deletions")
	_, err := m.server.Alarm(ctx, &etcdserverpb.AlarmRequest{
		Action:   etcdserverpb.AlarmRequest_ACTIVATE,
		MemberID: uint64(m.server.MemberID()),
		Alarm:    etcdserverpb.AlarmType_NOSPACE,
	})
	return err
}

func (m *maintainer) crowdsDisk(stopped bool) bool {
	disk, free, err := statefile.Room(m.server.Cfg.DataDir)
	return err == nil && crowdsDisk(m.server.Backend().Size(), disk, free, stopped)
}

// largeStore is one that has a part in filling a disk. Smaller ones, such as the management API's, get what is left.
const largeStore = 256 << 20

// crowdsDisk reports whether a store has to leave the rest of its disk to others, whatever its quota. It stops below the
// reserve, which a backup that is cut short never enters, and goes on only once the whole reserve is free again.
func crowdsDisk(store, disk, free int64, stopped bool) bool {
	least := statefile.Reserve(disk)
	if !stopped {
		least -= least / 4
	}
	return store > largeStore && free < least
}

// wasteful reports whether defragmenting would free enough. The closer a store is to its quota, the less that takes.
func wasteful(size, inUse, quota int64, full bool) bool {
	waste := size - inUse
	if full || size > quota-quota/5 {
		return waste > quota/20
	}
	return waste > size/2 && waste > min(leastWaste, quota/4)
}

// Usage is how much of its quota a store takes.
type Usage struct {
	Size, InUse, Quota int64
	// Full says that it takes no writes but deletions.
	Full bool
}

// Usage asks one member.
func (a Access) Usage(ctx context.Context) (Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c, err := a.connect(ctx)
	if err != nil {
		return Usage{}, err
	}
	defer c.Close()
	status, err := etcdserverpb.NewMaintenanceClient(c.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil {
		return Usage{}, err
	}
	full := slices.ContainsFunc(status.Errors, func(text string) bool {
		return strings.Contains(text, etcdserverpb.AlarmType_NOSPACE.String())
	})
	return Usage{Size: status.DbSize, InUse: status.DbSizeInUse, Quota: status.DbSizeQuota, Full: full}, nil
}
