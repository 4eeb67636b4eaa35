// Package soak throws seeded random faults at several clusters that are being written to. It runs in the
// worker lab, whose network and mounts are its own, so that it can fill a disk and count every port.
package soak

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/api/meta"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// A world is one home on a disk of its own.
type world struct {
	*Hangar
	random  *rand.Rand
	disk    string
	backups string
	// ids are those of the clusters' control planes by name, and under "" the management API's.
	ids     map[string]string
	writers map[string]*Writer
}

var names = []string{"one", "two", "three"}

func TestFaults(t *testing.T) {
	Long(t)
	lab.Require(t)
	length := Must(time.ParseDuration(cmp.Or(os.Getenv("HANGAR_TEST_FAULTS_FOR"), "0s")))(t)
	seed := Seed(t)
	w := start(t, seed)
	clean := w.traces(t)
	for _, name := range names {
		w.create(t, name)
	}

	// Each round has every kind of fault once, and there is at least one.
	counts, began := map[string]int{}, time.Now()
	for len(counts) == 0 || time.Since(began) < length {
		round := w.faults()
		w.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		for _, f := range round {
			name := names[w.random.IntN(len(names))]
			t.Logf("%5.0fs %s: %s", time.Since(began).Seconds(), f.kind, f.throw(t, name))
			counts[f.kind]++
			time.Sleep(time.Duration(w.random.IntN(4000)) * time.Millisecond)
		}
	}
	ended := time.Now()
	for _, name := range names {
		w.settled(t, name)
		w.writers[name].AwaitMore(t)
	}
	t.Logf("seed %d: %v in %s; all were available and settled %s later", seed, counts, ended.Sub(began).Round(time.Second), time.Since(ended).Round(time.Second))

	for _, name := range names {
		w.writers[name].Verify(t)
	}
	identities := Must(w.BackupKey().Identities())(t)
	for _, file := range Must(filepath.Glob(w.backups + "*" + backup.Suffix))(t) {
		Must(backup.Read(bytes.NewReader(Must(os.ReadFile(file))(t)), identities, backup.Discard))(t)
	}
	w.requireProcesses(t)
	w.OK(t, "destroy", "cluster", "-l=soak=yes")
	Check(t, os.RemoveAll(w.backups))
	Eventually(t, func() error {
		if diff := gocmp.Diff(clean, w.traces(t)); diff != "" {
			return fmt.Errorf("this has leaked:\n%s", diff)
		}
		return nil
	})
}

func start(t *testing.T, seed uint64) *world {
	w := &world{Hangar: suite.Lasting(t), random: rand.New(rand.NewPCG(seed, 0)), writers: map[string]*Writer{}}
	w.disk = filepath.Dir(string(w.Home))
	w.backups = w.disk + "/backups/"
	Check(t, unix.Mount("tmpfs", w.disk, "tmpfs", 0, roomy))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run(t, "get", "clusters").Stdout, w.Run(t, "logs", "--system", "supervisor", "--tail=30").Stdout, w.Run(t, "logs", "--system", "operator", "--tail=10").Stdout)
		}
		w.Run(t, "down")
		Check(t, unix.Unmount(w.disk, unix.MNT_DETACH))
	})
	w.OK(t, "up")
	w.ids = map[string]string{"": Must(embedded.ReadSettings(w.Home))(t).ID}
	return w
}

func (w *world) create(t *testing.T, name string) {
	w.OK(t, "create", "cluster", name, "--wait", "--no-context", "--labels=soak=yes")
	w.OK(t, "backup", name, "--to", w.backups)
	// A token outlasts every rotation.
	admin := w.Guest(t, name)
	admin.OK(t, "create", "rolebinding", "writer", "--clusterrole=edit", "--serviceaccount=default:default")
	config := fmt.Sprintf("{clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: a, user: {token: %s}}], contexts: [{name: a, context: {cluster: a, user: a}}], current-context: a}",
		admin.Config(t).Host, strings.TrimSpace(admin.OK(t, "create", "token", "default", "--duration=24h")))
	w.ids[name], w.writers[name] = w.Cluster(t, "clusters", name).Status.Hangar.ID, StartWriterEvery(t, Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", config)}, 200*time.Millisecond)
}

// settled returns when all that was asked of a cluster is done, and it is awake.
func (w *world) settled(t *testing.T, name string) {
	Eventually(t, func() error {
		if r := w.Run(t, "wake", name, "--timeout=3m"); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})
	if hc := w.Cluster(t, "clusters", name); !meta.IsStatusConditionTrue(hc.Status.Conditions, v1beta1.Available) || hc.Status.Hangar.Keys.Rotation != "" {
		t.Errorf("%s is not available, or still rotates: %+v", name, hc.Status)
	}
}

// requireProcesses requires the kernel to know of exactly those that Hangar tells of.
func (w *world) requireProcesses(t *testing.T) {
	known := []int{Must(w.Home.SupervisorLock().Holder())(t)}
	for _, id := range w.ids {
		known = slices.AppendSeq(known, maps.Values(w.PIDs(t, id)))
	}
	if running := w.Processes(t); !slices.Equal(slices.Sorted(maps.Keys(running)), slices.Sorted(slices.Values(known))) || len(known) != 6+5*len(names) {
		t.Errorf("Hangar tells of %v, and these run: %v", known, running)
	}
}

// traces lists the processes, the listening ports and the files, but for those that grow by themselves.
func (w *world) traces(t *testing.T) []string {
	found := slices.Collect(maps.Values(w.Processes(t)))
	for line := range strings.Lines(Run(t, Command(t, "ss", "-Hltn")).OK(t)) {
		found = append(found, strings.Fields(line)[3])
	}
	_ = filepath.WalkDir(w.disk, func(path string, _ fs.DirEntry, _ error) error {
		if found = append(found, path); strings.HasSuffix(path, "/logs") || strings.HasSuffix(path, "/etcd/data") {
			return filepath.SkipDir
		}
		return nil
	})
	slices.Sort(found)
	return found
}
