package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

type rig struct {
	home home.Home
	stop func()
}

func newRig(t *testing.T) *rig {
	r := &rig{home: home.Home(t.TempDir())}
	Check(t, r.home.Create())
	return r
}

func (r *rig) run(t *testing.T, tune func(*supervisor.Policy)) {
	policy := supervisor.DefaultPolicy()
	policy.Probe = 20 * time.Millisecond
	policy.MinBackoff = time.Millisecond
	if tune != nil {
		tune(&policy)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- supervisor.Run(ctx, r.home, policy, slog.New(slog.DiscardHandler)) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		Check(t, <-ended)
	})
	t.Cleanup(r.stop)
}

func shell(name, script string) supervisor.Unit {
	return supervisor.Unit{
		Name: name,
		Commands: []supervisor.Command{
			{
				Name:      name,
				Path:      "/bin/sh",
				Args:      []string{"-c", script},
				Env:       []string{"PATH=/usr/bin:/bin"},
				StopGrace: time.Minute,
			},
		},
	}
}

func (r *rig) record(t *testing.T, units ...supervisor.Unit) {
	Check(t, supervisor.Groups(r.home).Put("g", supervisor.Group{Units: units}))
}

// await returns the report of the first process once it is as wanted.
func (r *rig) await(t *testing.T, wanted func(supervisor.ProcessReport) bool) (found supervisor.ProcessReport) {
	t.Helper()
	Eventually(t, func() error {
		report, err := supervisor.CurrentReport(r.home, "g")
		if report == nil || len(report.Processes) == 0 || !wanted(report.Processes[0]) {
			return errors.Join(fmt.Errorf("report %+v", report), err)
		}
		found = report.Processes[0]
		return nil
	})
	return found
}

func isReady(p supervisor.ProcessReport) bool { return p.Phase == supervisor.Ready }

func awaitFile(t *testing.T, path string) {
	t.Helper()
	Eventually(t, func() error {
		_, err := os.Stat(path)
		return err
	})
}

func TestStopsInReverseOrderAndKillsTheDeaf(t *testing.T) {
	r := newRig(t)
	polite := `trap 'basename "$PWD" >> ../order; exit' TERM; touch armed; while :; do sleep 0.01; done`
	deaf := shell("deaf", `trap '' TERM; touch armed; while :; do sleep 0.01; done`)
	deaf.Commands[0].StopGrace = 10 * time.Millisecond
	r.record(t, deaf, shell("first", polite), shell("second", polite))
	r.run(t, nil)
	pid := r.await(t, isReady).PID
	for _, unit := range []string{"deaf", "first", "second"} {
		awaitFile(t, filepath.Join(r.home.Plane("g"), unit, "armed"))
	}
	r.stop()
	order := string(Must(os.ReadFile(filepath.Join(r.home.Plane("g"), "order")))(t))
	if order != "second\nfirst\n" || syscall.Kill(pid, 0) == nil {
		t.Errorf("stopped in the order %q, and signalling the deaf one gives %v", order, syscall.Kill(pid, 0))
	}
}

func TestNeverTakesAStrangerForItsOwn(t *testing.T) {
	// The stranger has the pid and the command of an old report, and a mark of another home.
	r := newRig(t)
	stranger := Command(t, "/bin/sleep", "1000")
	stranger.Env = []string{`HANGAR_PROCESS_V1={"home":"/elsewhere","group":"g","unit":"a","command":"a"}`}
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	Check(t, stranger.Start())
	defer func() {
		_ = stranger.Process.Kill()
		_ = stranger.Wait()
	}()
	Check(t,
		supervisor.Reports(r.home).Put("g", supervisor.Report{
			Supervisor: 1,
			Processes: []supervisor.ProcessReport{
				{Unit: "a", Command: "a", PID: stranger.Process.Pid, Phase: supervisor.Ready},
			},
		}))
	r.record(t, shell("a", "exec /bin/sleep 1000"))
	r.run(t, nil)
	if r.await(t, isReady).PID == stranger.Process.Pid {
		t.Error("adopted the stranger")
	}
	r.stop()
	Contains(t, string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", stranger.Process.Pid)))(t)), "S (sleeping)")
}

func TestProbes(t *testing.T) {
	var status atomic.Int32
	probed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
		fmt.Fprint(w, "[+]ping ok\n[-]etcd failed: reason withheld\n")
	}))
	defer probed.Close()
	unit := shell("a", "echo stuck at the door; exec sleep 1000")
	unit.Commands[0].ReadyURL = probed.URL
	unit.Commands[0].LiveURL = probed.URL

	t.Run("one that never gets ready is killed, and Failing", func(t *testing.T) {
		r := newRig(t)
		status.Store(500)
		r.record(t, unit)
		r.run(t, func(p *supervisor.Policy) { p.StartDeadline = 50 * time.Millisecond })
		r.await(t, func(p supervisor.ProcessReport) bool {
			return p.Phase == supervisor.Failing && strings.Contains(p.Message, "these checks fail: etcd") &&
				strings.Contains(p.Message, "stuck at the door")
		})
	})
	t.Run("one that refuses is unready, and one that fails is restarted", func(t *testing.T) {
		r := newRig(t)
		status.Store(200)
		r.record(t, unit)
		r.run(t, func(p *supervisor.Policy) { p.LiveDeadline = 0 })
		pid := r.await(t, isReady).PID
		status.Store(403)
		r.await(t, func(p supervisor.ProcessReport) bool { return p.Phase == supervisor.Starting })
		status.Store(200)
		if r.await(t, isReady).PID != pid {
			t.Error("a refusal caused a restart")
		}
		status.Store(500)
		r.await(t, func(p supervisor.ProcessReport) bool { return p.Restarts > 0 })
	})
}

func TestRotatesLogs(t *testing.T) {
	r := newRig(t)
	r.record(t, shell("a", "while :; do seq 500; sleep 0.01; done"))
	r.run(t, func(p *supervisor.Policy) { p.LogSize = 1000 })
	log := supervisor.LogPath(r.home, "g", "a", "a")
	awaitFile(t, supervisor.RotatedLog(log, 2))
	r.stop()
	if text := string(Must(os.ReadFile(supervisor.RotatedLog(log, 1)))(t)); len(text) < 1000 || strings.ContainsRune(text, 0) {
		t.Errorf("the rotated log has %d bytes, or a hole", len(text))
	}
}

func TestDoesNotRestartEtcdOnAnEmptiedVolume(t *testing.T) {
	r := newRig(t)
	unit := shell("etcd", "echo started >> starts; exec sleep 1000")
	unit.Volume = true
	Check(t, supervisor.Volume{Home: r.home, Group: "g", Unit: "etcd"}.Create())
	starts := filepath.Join(supervisor.UnitDir(r.home, "g", "etcd"), "starts")
	r.record(t, unit)
	r.run(t, nil)
	pid := r.await(t, isReady).PID
	awaitFile(t, starts)
	Check(t, os.Remove(starts))
	Check(t, syscall.Kill(pid, syscall.SIGKILL))
	report := r.await(t, func(p supervisor.ProcessReport) bool { return p.Phase == supervisor.Failing })
	Contains(t, report.DataLost, "member/wal is missing")
	if _, err := os.Stat(starts); err == nil {
		t.Error("it was started again")
	}
}

func TestARecordFromTheFutureLeavesItsProcessesAlone(t *testing.T) {
	r := newRig(t)
	r.record(t, shell("a", "exec sleep 1000"))
	r.run(t, nil)
	pid := r.await(t, isReady).PID
	Check(t,
		os.Rename(WriteFile(t, "g.json", `{"format": 99, "data": {"remove": true}}`),
			filepath.Join(r.home.Workloads(), "g.json")))
	Eventually(t, func() error {
		if report, _ := supervisor.CurrentReport(r.home, "g"); report == nil || !strings.Contains(report.Error, "format 99") {
			return fmt.Errorf("report %+v", report)
		}
		return nil
	})
	Check(t, syscall.Kill(pid, 0))
}

func TestAGroupWaitsForMemoryAndThenStarts(t *testing.T) {
	r := newRig(t)
	var free atomic.Int64
	Check(t,
		supervisor.Groups(r.home).Put("g", supervisor.Group{
			Units: []supervisor.Unit{shell("u", "exec sleep 1000")}, Priority: workload.Start, Memory: 1 << 20,
		}))
	r.run(t, func(p *supervisor.Policy) { p.FreeMemory = free.Load })
	r.await(t, func(p supervisor.ProcessReport) bool {
		return p.PID == 0 && strings.Contains(p.Message, "asks for 1 MiB")
	})
	free.Store(1 << 20)
	r.await(t, isReady)
}

func TestEachProcessHasItsOwnTimerSlack(t *testing.T) {
	// A process may read only its own.
	const tell = "read slack </proc/self/timerslack_ns; echo $slack >part; mv part slack; exec sleep 1000"
	r := newRig(t)
	lax := shell("lax", tell)
	usual := shell("usual", tell)
	lax.Commands[0].TimerSlack = 7 * time.Millisecond
	usual.After = []string{"lax"}
	r.record(t, lax, usual)
	r.run(t, nil)
	for unit, want := range map[string]string{
		"lax": "7000000\n", "usual": fmt.Sprintln(Must(unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0))(t)),
	} {
		path := filepath.Join(supervisor.UnitDir(r.home, "g", unit), "slack")
		awaitFile(t, path)
		if string(Must(os.ReadFile(path))(t)) != want {
			t.Errorf("%s does not have %s", unit, want)
		}
	}
}
