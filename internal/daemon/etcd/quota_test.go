package etcd

import (
	"os"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hangar-project/hangar/test/framework"
)

func TestAVolumeHoldsItsStoreFourTimesBesideTheLog(t *testing.T) {
	for _, size := range []int64{512 << 20, 1 << 30, 8 << 30, 100 << 30} {
		if quota := QuotaFor(size); quota < size/8 || 4*quota+256<<20 > size {
			t.Errorf("a volume of %d bytes gets a quota of %d", size, quota)
		}
	}
}

func TestALowerQuotaLocksNoClusterOut(t *testing.T) {
	const quota, limit = 2000, 8000
	for name, tc := range map[string]struct{ store, want int64 }{
		"a new member has the quota":      {0, quota},
		"so has a small store":            {1000, quota},
		"a large store gets room to grow": {3000, 4500},
		"but no more than it had before":  {7000, limit},
	} {
		t.Run(name, func(t *testing.T) {
			data := volume(t.TempDir())
			// The second start finds a store that has grown to its quota.
			for _, size := range []int64{tc.store, tc.want} {
				if size > 0 {
					framework.Check(t, os.MkdirAll(data.path("member/snap"), 0o700))
					framework.Check(t, os.WriteFile(data.path("member/snap/db"), make([]byte, size), 0o600))
				}
				config := &embed.Config{Dir: string(data), QuotaBackendBytes: quota}
				framework.Check(t, options{quotaLimit: limit}.fitQuota(config))
				if config.QuotaBackendBytes != tc.want {
					t.Errorf("with a store of %d the quota is %d, want %d", size, config.QuotaBackendBytes, tc.want)
				}
			}
		})
	}
}

func TestALargeStoreLeavesTheRestOfADiskToOthers(t *testing.T) {
	const mib = 1 << 20
	for name, tc := range map[string]struct {
		store, free   int64
		stopped, want bool
	}{
		"with room it goes on":                         {2000, 1000, false, false},
		"a backup that was cut short does not stop it": {2000, 255, false, false},
		"on a nearly full disk it stops":               {2000, 150, false, true},
		"until the reserve is free again":              {2000, 255, true, true},
		"a small store goes on":                        {50, 150, false, false},
	} {
		if crowdsDisk(tc.store*mib, 100_000*mib, tc.free*mib, tc.stopped) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}
