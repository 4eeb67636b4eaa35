package etcd

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/test/framework"
)

const (
	ownID        = "own"
	segment      = "wal/0000000000000000-0000000000000000.wal"
	idFile       = "control-plane.json"
	databaseFile = "snap/db"
)

func loneConfig(t *testing.T, dataDir string) *embed.Config {
	config := embed.NewConfig()
	peer := []url.URL{{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", framework.FreePort(t))}}
	config.Dir = dataDir
	config.LogLevel = "panic"
	config.InitialClusterToken = ownID
	config.ListenPeerUrls = peer
	config.AdvertisePeerUrls = peer
	config.ListenClientUrls = nil
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	return config
}

// realStore runs a member, writes to it and stops it. It returns the data directory.
func realStore(t *testing.T) string {
	config := loneConfig(t, t.TempDir())
	member := framework.Must(embed.StartEtcd(config))(t)
	go leadIfAlone(t.Context(), member.Server)
	<-member.Server.ReadyNotify()
	for i := range 20 {
		put := &etcdserverpb.PutRequest{Key: fmt.Append(nil, i), Value: []byte(strings.Repeat("v", 8<<10))}
		framework.Must(member.Server.Put(t.Context(), put))(t)
	}
	store := datadir.StoreIn(config.Dir)
	framework.Check(t, store.Claim(ownID))
	if err := store.Check(ownID); err != nil {
		t.Errorf("while it runs: %v", err)
	}
	member.Close()
	// The rest is preallocated zeros, which would only be copied.
	framework.Check(t, os.Truncate(filepath.Join(string(store), segment), 1<<20))
	return config.Dir
}

func deleteFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return os.Remove(path)
	})
}

func TestLostDataIsFound(t *testing.T) {
	original := realStore(t)
	remove := func(name string) func(datadir.Store) error {
		return func(s datadir.Store) error { return os.RemoveAll(filepath.Join(string(s), name)) }
	}
	truncate := func(name string, size int64) func(datadir.Store) error {
		return func(s datadir.Store) error { return os.Truncate(filepath.Join(string(s), name), size) }
	}
	write := func(name, content string) func(datadir.Store) error {
		return func(s datadir.Store) error {
			return os.WriteFile(filepath.Join(string(s), name), []byte(content), 0o600)
		}
	}
	for name, tc := range map[string]struct {
		damage func(datadir.Store) error
		// want is part of the error, or empty for a store that is whole.
		want string
	}{
		"an untouched store is whole":        {func(datadir.Store) error { return nil }, ""},
		"so is one that has no ID on record": {remove(idFile), ""},
		"every file is gone":                 {func(s datadir.Store) error { return deleteFiles(string(s)) }, "wal is missing"},
		"the log's directory is gone":        {remove("wal"), "wal is missing"},
		"the log is empty":                   {truncate(segment, 0), ".wal is empty"},
		"the log is truncated":               {truncate(segment, 64<<10), "is truncated: it ends at entry"},
		"the log is zeroed":                  {write(segment, string(make([]byte, 4096))), "holds no record"},
		"the database is gone":               {remove(databaseFile), "db is missing"},
		"the database is empty":              {truncate(databaseFile, 0), "db is empty"},
		"the database is truncated":          {truncate(databaseFile, 32<<10), "it is truncated to 32768"},
		"the database is something else":     {write(databaseFile, strings.Repeat("x", 64<<10)), "db is damaged"},
		"it is another control plane's":      {write(idFile, `{"format": 1, "data": "other"}`), "of the control plane other"},
	} {
		t.Run(name, func(t *testing.T) {
			dataDir := t.TempDir()
			framework.Check(t, os.CopyFS(dataDir, os.DirFS(original)))
			store := datadir.StoreIn(dataDir)
			framework.Check(t, tc.damage(store))

			// On Kubernetes the member checks for itself. Not even the founder may start on what is left.
			config := loneConfig(t, dataDir)
			nobody := fmt.Sprint("https://127.0.0.1:", framework.FreePort(t))
			startErr := joiner{
				endpoint: nobody, founder: framework.WriteFile(t, "founder", config.Name),
			}.prepare(t.Context(), config)
			if tc.want == "" {
				framework.Check(t, store.Check(ownID))
				framework.Check(t, startErr)
				return
			}
			framework.ErrorContains(t, store.Check(ownID), tc.want)
			framework.ErrorContains(t, startErr, tc.want, datadir.NeverEmpty)
		})
	}
}

func TestADamagedMemberIsSentTheOthersData(t *testing.T) {
	first := loneConfig(t, t.TempDir())
	healthy := framework.Must(embed.StartEtcd(first))(t)
	defer healthy.Close()
	go leadIfAlone(t.Context(), healthy.Server)
	<-healthy.Server.ReadyNotify()
	c := v3client.New(healthy.Server)
	defer c.Close()
	framework.Must(c.Put(t.Context(), "new", "value"))(t)

	// Its database is stale, and its log is gone.
	second := loneConfig(t, realStore(t))
	second.Name = "second"
	framework.Check(t, os.RemoveAll(filepath.Join(string(datadir.StoreIn(second.Dir)), "wal")))
	framework.Check(t, join(t.Context(), c, second))
	rebuilt := framework.Must(embed.StartEtcd(second))(t)
	defer rebuilt.Close()
	framework.Eventually(t, func() error {
		found, err := rebuilt.Server.Range(t.Context(), &etcdserverpb.RangeRequest{Key: []byte("new"), Serializable: true})
		if err != nil || found.Count != 1 {
			return fmt.Errorf("it lacks the newest key: %w", err)
		}
		return nil
	})
}

func TestARestoreDecidesWhichStoreIsChecked(t *testing.T) {
	for name, tc := range map[string]struct {
		step datadir.RestoreStep
		dirs []string
		// want is empty if a snapshot is awaited.
		want string
	}{
		"with no restore, the current one":     {"", nil, "member"},
		"not one that is about to be replaced": {datadir.Try, []string{"member/wal"}, ""},
		"none while the snapshot is awaited":   {datadir.Try, []string{"replaced-1/wal"}, ""},
		"the restored one once it is there":    {datadir.Try, []string{"replaced-1/wal", "member/wal"}, "member"},
		"the restored one after the commit":    {datadir.Commit, []string{"replaced-1"}, "member"},
		"the old one that a rollback will put back": {
			datadir.RollBack, []string{"replaced-1/wal", "member/wal"}, "replaced-1",
		},
		"the current one once a rollback has done so": {datadir.RollBack, []string{"member/wal"}, "member"},
	} {
		t.Run(name, func(t *testing.T) {
			dataDir := t.TempDir()
			for _, dir := range tc.dirs {
				framework.Check(t, os.MkdirAll(filepath.Join(dataDir, dir), 0o700))
			}
			got := ""
			if store, needed := datadir.NextStore(dataDir, datadir.RestoreOrder{ID: "1", Step: tc.step}); needed {
				got = filepath.Base(string(store))
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
