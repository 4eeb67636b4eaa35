package statefile

import (
	"os"

	"golang.org/x/sys/unix"
)

// Room returns the size of the file system that holds a path, and how much of it this user may still fill.
func Room(path string) (size, free int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, 0, err
	}
	blocks := stat.Bavail
	if os.Geteuid() == 0 {
		blocks = stat.Bfree
	}
	return int64(stat.Blocks) * stat.Bsize, int64(blocks) * stat.Bsize, nil
}

// startWriteback does not wait. Any failure shows again in the Sync that has to follow.
func startWriteback(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
