package bench

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	clientv3 "go.etcd.io/etcd/client/v3"
	save "go.etcd.io/etcd/client/v3/snapshot"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/hangar-project/hangar/bench/bare"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func etcdFlag(r bare.Recipe, name string) string {
	args := r.Units[0].Commands[0].Args
	_, value, _ := strings.Cut(args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+name+"=") })], "=")
	return value
}

// saveSnapshot is `etcdctl snapshot save`, with the API server's credential.
func saveSnapshot(b *testing.B, r bare.Recipe, file string) {
	files, roots := r.Units[1].Files, x509.NewCertPool()
	roots.AppendCertsFromPEM(files["etcd-ca.crt"].Data)
	pair := Must(tls.X509KeyPair(files["etcd-client.pem"].Data, files["etcd-client.pem"].Data))(b)
	Must(save.SaveWithVersion(b.Context(), zap.NewNop(), clientv3.Config{
		Endpoints: []string{etcdFlag(r, "advertise-client-urls")}, TLS: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, Logger: zap.NewNop(),
	}, file))(b)
}

// restoreSnapshot is `etcdutl snapshot restore`.
func restoreSnapshot(b *testing.B, p *bare.Plane, file string) {
	Check(b, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, OutputDataDir: filepath.Join(p.Dir, p.Units[0].Name, workload.DataDir),
		Name: etcdFlag(p.Recipe, "name"), PeerURLs: []string{etcdFlag(p.Recipe, "initial-advertise-peer-urls")},
		InitialCluster: etcdFlag(p.Recipe, "initial-cluster"), InitialClusterToken: "bare",
	}))
}

// BenchmarkBackup backs up and restores a store of about 100 MiB of random bytes, and then one of 500. Both sides' restores end when the cluster is usable.
func BenchmarkBackup(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	create(b, h, "big")
	r, management, peaks := bare.Of(b, h, "big"), Must(embedded.ReadSettings(h.Home))(b).ID, map[int]float64{}
	archive, plain := filepath.Join(b.TempDir(), "big.hangar"), filepath.Join(b.TempDir(), "big.db")
	var backups, snapshots, restores, plainRestores Timings
	for round, size := range []int{100, 500, 500, 500} {
		current := bare.Of(b, h, "big")
		if more := map[int]int{0: 1000, 1: 4000}[round]; more > 0 {
			writeConfigMaps(b, coreOf(b, current.Config), "new", more, 100<<10)
		}
		backups.Measure(func() { h.OK(b, "backup", "big", "--to", archive) })
		snapshots.Measure(func() { saveSnapshot(b, current, plain) })
		h.OK(b, "destroy", "cluster", "big")
		p := r.LayOut(b, false)
		plainRestores.Measure(func() { restoreSnapshot(b, p, plain); p.Start(b); AwaitUsable(b, p.Config, "after") })
		p.Stop()
		restores.Measure(func() {
			h.OK(b, "restore", "--from", archive)
			AwaitUsable(b, h.Guest(b, "big").Config(b), fmt.Sprint("after-", round))
		})
		peaks[size] = float64(Must(Must(procfs.NewProc(h.PIDs(b, management)[embedded.Operator]))(b).NewStatus())(b).VmHWM) / (1 << 20)
		fmt.Printf("a snapshot of %d MiB; the operator's peak so far is %.0f MiB\n", Must(os.Stat(plain))(b).Size()>>20, peaks[size])
		Check(b, os.Remove(archive))
		Check(b, os.RemoveAll(p.Dir))
	}
	Compare(b, "backup of 500 MiB", backups[1:], "a plain snapshot", snapshots[1:], 1.3)
	Compare(b, "restore of 500 MiB", restores[1:], "a plain restore, and the programs started bare", plainRestores[1:], 1.3)
	Within(b, "the operator's peak memory at 500 MiB over that at 100", peaks[500]/peaks[100], 1.3)
}
