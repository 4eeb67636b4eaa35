package statefile

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"syscall"
)

// CheckRoom fails if the file system that holds a path is full, or so nearly that writes begin to fail.
func CheckRoom(path string) error {
	const least = 4 << 20
	if size, free, err := Room(path); err == nil && size > 0 && free < least {
		return fmt.Errorf("the disk that holds %s is full\n"+
			"  make room on it: nothing that was acknowledged is lost, and Hangar goes on by itself", path)
	}
	return nil
}

// Reserve is how much of a file system of that size a large write leaves free, for the datastores that share it.
func Reserve(size int64) int64 { return min(size/20, 256<<20) }

// CheckSpare fails with ENOSPC unless that many bytes fit into a directory without touching its file system's Reserve.
func CheckSpare(dir string, bytes int64) error {
	size, free, err := Room(dir)
	if err == nil && size > 0 && free-bytes < Reserve(size) {
		return fmt.Errorf("the disk that holds %s is too full (%w)\n  make room on it", dir, syscall.ENOSPC)
	}
	return nil
}

// StreamSparing is Stream for content whose size a tenant decides. It fails, and leaves nothing, before the disk is full.
func StreamSparing(path string, content io.Reader, d Durability) error {
	return Stream(path, bufio.NewReaderSize(sparing{content, filepath.Dir(path)}, 256<<10), d)
}

type sparing struct {
	content io.Reader
	dir     string
}

func (s sparing) Read(p []byte) (int, error) {
	if err := CheckSpare(s.dir, int64(len(p))); err != nil {
		return 0, err
	}
	return s.content.Read(p)
}
