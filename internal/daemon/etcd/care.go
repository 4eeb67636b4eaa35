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

// A carer keeps one member's store small, and lets it take writes again once it is under its quota.
// It runs inside the member, so it needs no operator. The API server does the everyday compacting.
type carer struct {
	server *etcdserver.EtcdServer
	quota  int64
	// compacted is the revision of the last compaction that a full store called for.
	compacted int64
}

const (
	careInterval = 5 * time.Second
	// slot is one member's turn. Defragmenting stops a member, so no two do it at once.
	slot = 20 * time.Second
	// leastWaste is worth such a stop, unless the quota is small.
	leastWaste = 64 << 20
)

func (c *carer) run(ctx context.Context) {
	for ticks := time.Tick(careInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := c.tend(ctx); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "looking after the store:", err)
		}
	}
}

func (c *carer) tend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var members []uint64
	for _, m := range c.server.Cluster().Members() {
		members = append(members, uint64(m.ID))
	}
	own := slices.Index(members, uint64(c.server.MemberID()))
	// An alarm outlasts its member, and comes along with a snapshot.
	alarms := slices.DeleteFunc(c.server.Alarms(), func(a *etcdserverpb.AlarmMember) bool {
		return a.Alarm != etcdserverpb.AlarmType_NOSPACE || a.MemberID != uint64(c.server.MemberID()) && slices.Contains(members, a.MemberID)
	})
	full := len(alarms) > 0
	if revision := c.server.KV().Rev(); full && revision != c.compacted {
		if _, err := c.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true}); err != nil && !errors.Is(err, mvcc.ErrCompacted) {
			return err
		}
		c.compacted = revision
	}
	store := c.server.Backend()
	store.ForceCommit()
	if !full && c.crowdsDisk(false) {
		return c.stopWrites(ctx)
	}
	if turn := int(time.Now().UnixNano()/int64(slot))%max(len(members), 1) == own; (full || turn) && wasteful(store.Size(), store.SizeInUse(), c.quota, full) {
		before := store.Size()
		if _, free, err := statefile.Room(c.server.Cfg.DataDir); err == nil && free < store.SizeInUse()+leastWaste {
			return errors.New("it is not defragmented, since the disk has no room for a copy")
		} else if err := c.server.Defragment(); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "defragmented the store from %d to %d bytes\n", before, store.Size())
	}
	for _, a := range alarms {
		if store.Size() < c.quota-c.quota/20 && !c.crowdsDisk(true) {
			if _, err := c.server.Alarm(ctx, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: a.MemberID, Alarm: a.Alarm}); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "the store is under its quota, and takes writes again")
		}
	}
	return nil
}

// stopWrites does what etcd does at its quota.
func (c *carer) stopWrites(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "the disk is nearly full, so this large store takes no writes but deletions")
	_, err := c.server.Alarm(ctx, &etcdserverpb.AlarmRequest{
		Action:   etcdserverpb.AlarmRequest_ACTIVATE,
		MemberID: uint64(c.server.MemberID()),
		Alarm:    etcdserverpb.AlarmType_NOSPACE,
	})
	return err
}

func (c *carer) crowdsDisk(stopped bool) bool {
	disk, free, err := statefile.Room(c.server.Cfg.DataDir)
	return err == nil && crowdsDisk(c.server.Backend().Size(), disk, free, stopped)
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
	full := slices.ContainsFunc(status.Errors, func(text string) bool { return strings.Contains(text, etcdserverpb.AlarmType_NOSPACE.String()) })
	return Usage{status.DbSize, status.DbSizeInUse, status.DbSizeQuota, full}, nil
}
