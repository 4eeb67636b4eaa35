package backup_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAKeyIsMadeOnceAndNeverReplaced(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	file := Must(backup.UserKeyFile())(t)
	var made atomic.Int32
	var commands sync.WaitGroup
	for range 8 {
		commands.Go(func() {
			if created, err := file.Create(); err != nil {
				t.Error(err)
			} else if created {
				made.Add(1)
			}
		})
	}
	commands.Wait()
	files := Must(os.ReadDir(filepath.Dir(string(file))))(t)
	if made.Load() != 1 || len(files) != 1 || Must(files[0].Info())(t).Mode() != 0o600 {
		t.Errorf("%d commands made a key, and left %v", made.Load(), files)
	}

	Check(t, os.WriteFile(string(file), []byte("damaged"), 0o600))
	if Must(file.Create())(t) {
		t.Error("a damaged key was replaced")
	}
	_, err := file.Recipients()
	ErrorContains(t, err, string(file), "not an identity")
}

func TestAFileKeyOpensOneArchive(t *testing.T) {
	file := backup.KeyFile(filepath.Join(t.TempDir(), "key"))
	Must(file.Create())(t)
	recipients := Must(backup.ParseRecipients(Must(file.Recipients())(t)))(t)
	var one, other bytes.Buffer
	Check(t, backup.Write(&one, contents(), bytes.NewReader(snapshotOf([]byte("one"))), recipients))
	Check(t, backup.Write(&other, contents(), bytes.NewReader(snapshotOf([]byte("other"))), recipients))

	key := Must(backup.FileKey(bytes.NewReader(one.Bytes()), Must(file.Identities())(t)))(t)
	identities := Must(backup.ParseIdentities(key))(t)
	Must(backup.Read(&one, identities, backup.Discard))(t)
	_, err := backup.Read(&other, identities, backup.Discard)
	ErrorContains(t, err, "encrypted to another key")
}
