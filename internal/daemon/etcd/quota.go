package etcd

import (
	"errors"
	"io/fs"
	"os"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// QuotaFor is the largest store that a volume of that size can be run on. Beside its log, the volume has to hold the
// store, the snapshot before an upgrade, and two more copies during a restore, or one during a defragmentation.
func QuotaFor(volume int64) int64 {
	// Six segments of the log, and the reserve that large writes leave.
	const overhead = 6*64<<20 + 256<<20
	return (volume - min(overhead, volume/2)) / 4
}

// quotaFile lies beside the store, so that a restored store does not inherit it.
const quotaFile = "member/quota.json"

// leastQuota lets a store that grew under a higher quota go on taking writes. It gets half as much again as it held when
// it was first seen, up to a limit. That is recorded, so that no restart raises it.
func (v volume) leastQuota(limit int64) (int64, error) {
	least, err := statefile.Read[int64](v.path(quotaFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return min(least, limit), err
	}
	store, err := os.Stat(v.path("member/snap/db"))
	if err == nil {
		least = store.Size() + store.Size()/2
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return min(least, limit), statefile.Write(v.path(quotaFile), least)
}
