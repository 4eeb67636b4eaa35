package etcd

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTrimmingALogKeepsItsContent(t *testing.T) {
	for _, written := range []int{0, 1, 256 << 10, 256<<10 + 1, 2<<20 + 7} {
		path := filepath.Join(t.TempDir(), "0.wal")
		content := make([]byte, 2<<20+7)
		if written > 0 {
			content[0], content[written-1] = 1, 1
		}
		if err := errors.Join(os.WriteFile(path, content, 0o600), punchTail(path)); err != nil {
			t.Fatal(err)
		}
		var stat unix.Stat_t
		after, _ := os.ReadFile(path)
		if !bytes.Equal(after, content) || unix.Stat(path, &stat) != nil || stat.Blocks*512 > int64(written)+300<<10 {
			t.Errorf("with %d bytes written, it has changed or takes %d", written, stat.Blocks*512)
		}
	}
}
