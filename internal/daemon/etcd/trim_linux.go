package etcd

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// trimLog gives back the 61 MiB that a stopped member had set aside for its log. Only zeros are taken
// out, so the file reads as before. etcd sets the room aside again when it starts.
func trimLog(dataDir string) error {
	dir := filepath.Join(dataDir, "member", "wal")
	entries, err := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		if strings.HasSuffix(entry.Name(), ".wal") {
			return punchTail(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func punchTail(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	const step = 256 << 10
	end := size
	block := make([]byte, step)
	zeros := make([]byte, step)
	for end > 0 {
		from := (end - 1) / step * step
		if _, err := file.ReadAt(block[:end-from], from); err != nil {
			return err
		}
		if !bytes.Equal(block[:end-from], zeros[:end-from]) {
			break
		}
		end = from
	}
	if end == size {
		return nil
	}
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, end, size-end)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return nil
	}
	return err
}
