package etcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A volume is a member's data directory. Its store is the directory "member", which a restore sets aside
// under the restore's ID. That directory, emptied at the commit, remains as the sign that this was done.
type volume string

func (v volume) path(name string) string { return filepath.Join(string(v), name) }

func (v volume) hasData() bool {
	logs, _ := os.ReadDir(v.path("member/wal"))
	return len(logs) > 0
}

// obey readies the store that an order asks for. It can be killed at any point.
func (v volume) obey(o datadir.RestoreOrder, member string) error {
	store := v.path("member")
	aside := v.path(datadir.AsidePrefix + o.ID)
	_, err := os.Stat(aside)
	setAside := err == nil
	switch {
	case o.Step == datadir.RollBack && setAside:
		if err := os.RemoveAll(store); err != nil {
			return err
		}
		err = os.Rename(aside, store)
	// The receiver had no part in a commit unless it had set its store aside, so what it has is the only copy.
	case setAside, o.Step == datadir.RollBack, o.Step == datadir.Commit && member == o.Receiver:
		return nil
	default:
		err = os.Rename(store, aside)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.Mkdir(aside, 0o700)
		}
	}
	return errors.Join(err, statefile.SyncDir(string(v)))
}

// dropReplaced deletes the stores that were set aside, once the order in a file allows it.
func (v volume) dropReplaced(ctx context.Context, file string) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		o, _ := statefile.Read[datadir.RestoreOrder](file) // one that cannot be read has no step
		if o.Step != datadir.Commit {
			return o.Step == datadir.RollBack, nil
		}
		entries, err := os.ReadDir(string(v))
		for _, entry := range entries {
			if name := entry.Name(); name == datadir.AsidePrefix+o.ID {
				err = errors.Join(err, os.RemoveAll(v.path(name+"/wal")), os.RemoveAll(v.path(name+"/snap")))
			} else if strings.HasPrefix(name, datadir.AsidePrefix) {
				err = errors.Join(err, os.RemoveAll(v.path(name)))
			}
		}
		return err == nil, nil
	})
}

const snapshotPath = "/hangar/snapshot"

// receive takes a snapshot from one of etcd's own clients, at etcd's own address, and makes it the store.
func (v volume) receive(ctx context.Context, config *embed.Config, listening func()) error {
	secure, err := config.ClientTLSInfo.ServerConfig()
	if err != nil {
		return err
	}
	secure.NextProtos = nil
	socket, err := tls.Listen("tcp", config.ListenClientUrls[0].Host, secure)
	if err != nil {
		return err
	}
	var one sync.Mutex
	mux := http.NewServeMux()
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	stopped := make(chan struct{})
	stop := sync.OnceFunc(func() {
		_ = server.Shutdown(ctx)
		close(stopped)
	})
	mux.HandleFunc("PUT "+snapshotPath, func(w http.ResponseWriter, r *http.Request) {
		one.Lock()
		defer one.Unlock()
		bump, err := strconv.ParseUint(r.URL.Query().Get("bump"), 10, 63)
		if err == nil && !v.hasData() {
			err = v.load(config, r.Body, bump)
		}
		if err != nil {
			_, _ = io.Copy(io.Discard, r.Body) // a client that is still sending would see a broken pipe, and not the cause
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		go stop()
	})
	defer context.AfterFunc(ctx, stop)()
	listening()
	fmt.Fprintln(os.Stderr, "waiting for the snapshot to restore")
	if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return ctx.Err()
}

func (v volume) load(config *embed.Config, content io.Reader, bump uint64) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as etcd's tool does with a file that is no store
			err = fmt.Errorf("it is not a store of etcd: %v", cause)
		}
	}()
	work := v.path("incoming")
	defer os.RemoveAll(work)
	file := filepath.Join(work, "snapshot.db")
	restored := filepath.Join(work, "restored")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	if err := statefile.StreamSparing(file, content, statefile.Volatile); err != nil {
		return err
	}
	// etcd's tool copies the file, and sets room aside for a log.
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if err := statefile.CheckSpare(string(v), info.Size()+wal.SegmentSizeBytes); err != nil {
		return err
	}
	peer := config.AdvertisePeerUrls[0].String()
	// Marking the bumped revision compacted fails every watch from before, so that its client lists anew.
	err = snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath:        file,
		OutputDataDir:       restored,
		RevisionBump:        bump,
		MarkCompacted:       true,
		Name:                config.Name,
		PeerURLs:            []string{peer},
		InitialCluster:      config.Name + "=" + peer,
		InitialClusterToken: rand.Text(),
	})
	if err != nil {
		return err
	}
	if err := os.RemoveAll(v.path("member")); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(restored, "member"), v.path("member")); err != nil {
		return err
	}
	return statefile.SyncDir(string(v))
}

// Loaded waits for the receiver of a restore to listen, and reports whether it has its snapshot already.
func (a Access) Loaded(ctx context.Context) (bool, error) { return a.await(ctx) }

// Load gives the receiver its snapshot, whose revision is about the one given, or 0 if that is not known.
func (a Access) Load(ctx context.Context, content io.Reader, revision int64) error {
	// A revision taken from the clock is above all that any earlier restore of this cluster led to.
	const leastBump = 1e9
	bump := max(leastBump, time.Now().UnixMicro()/100-revision)
	response, err := a.call(ctx, http.MethodPut, fmt.Sprint(a.Endpoint, snapshotPath, "?bump=", bump), content)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return fmt.Errorf("%w: %s", ErrRefused, bytes.TrimSpace(body))
	}
	return nil
}

// ErrRefused is for a snapshot that reached etcd, and could not be made its store.
var ErrRefused = errors.New("etcd cannot restore the snapshot")
