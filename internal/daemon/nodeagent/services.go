package nodeagent

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	goruntime "runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/lib/systemd"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// services run the kubelet: systemd, or this process where there is none.
type services interface {
	// activate has a change that was applied take effect, and restarts the kubelet.
	activate(ctx context.Context, change *Change) error
	// log says where the kubelet's output is.
	log() string
}

func (d Disk) hasSystemd() bool { return d.exists(systemd.RuntimeDir) }

type underSystemd struct{}

func (underSystemd) log() string { return "`journalctl -u kubelet`" }

func (underSystemd) activate(ctx context.Context, c *Change) error {
	for _, name := range without(c.before.Units, c.Settings.Units) {
		_ = systemctl(ctx, "disable", "--now", "--", name) // its file may be gone already
	}
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if err := systemctl(ctx, append([]string{"enable", "--"}, c.Settings.Units...)...); err != nil {
		return err
	}
	for _, name := range ignition.RuntimeUnits() {
		if c.touchesRuntime() && systemctl(ctx, "is-active", "--quiet", name) == nil {
			if err := systemctl(ctx, "restart", name); err != nil {
				return err
			}
		}
	}
	for _, name := range c.Settings.Units {
		file := path.Join(ignition.UnitDir, name)
		changed := c.touches(file, file+".d") || !slices.Contains(c.before.Units, name)
		if changed && name != ignition.KubeletUnit && name != ignition.AgentUnit {
			if err := systemctl(ctx, "restart", "--", name); err != nil {
				return err
			}
		}
	}
	// It starts the agent, if that is not who is asking.
	return systemctl(ctx, "restart", ignition.KubeletUnit)
}

func systemctl(ctx context.Context, args ...string) error { return run(ctx, "systemctl", args...) }

func run(ctx context.Context, binary string, args ...string) error {
	_, err := systemd.Run(ctx, binary, args...)
	return err
}

// KubeletLog is where the kubelet's output goes on a machine without systemd.
const KubeletLog = "/var/log/hangar-kubelet.log"

// foreground keeps a kubelet running as a child of this process.
type foreground struct {
	disk Disk
	warn func(string)
	// stop ends the kubelet, and returns when it has.
	stop func()
}

func (*foreground) log() string { return KubeletLog }

func (f *foreground) activate(ctx context.Context, c *Change) error {
	f.warnOf(c)
	f.start(ctx, c.Settings)
	return nil
}

func (f *foreground) warnOf(c *Change) {
	if c.touches(ignition.TrustFile, ignition.ProxyFile) {
		f.warn("without systemd, it is yours to restart the container runtime, with the variables in " +
			ignition.ProxyFile + " if there are any")
	}
	for _, name := range c.Settings.Units {
		if name != ignition.KubeletUnit && name != ignition.AgentUnit {
			f.warn("without systemd, the unit " + name + " is written and not run")
		}
	}
}

func (f *foreground) start(ctx context.Context, s ignition.Settings) {
	if f.stop != nil {
		f.stop()
	}
	// The kubelet outlives the update that starts it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	f.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		goruntime.LockOSThread() // the signal that a parent has died is tied to its thread
		log := &lumberjack.Logger{Filename: KubeletLog, MaxSize: 10, MaxBackups: 2}
		defer log.Close()
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			cmd := exec.CommandContext(ctx, ignition.KubeletProgram, append(ignition.KubeletArgs(), f.disk.kubeletFlags()...)...)
			cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, s.Environment...)
			cmd.Stdout, cmd.Stderr = log, log
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, Setpgid: true}
			cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
			cmd.WaitDelay = 10 * time.Second
			if err := cmd.Run(); ctx.Err() == nil {
				f.warn(fmt.Sprintf("the kubelet ended (%v), and is started again; see %s", err, KubeletLog))
			}
		}, 2*time.Second)
	})
}

// awaitKubelet returns once a kubelet that was just started has stayed up. It passes its own check
// before it has looked at the machine.
func awaitKubelet(ctx context.Context, s services) error {
	const settle, limit = 3 * time.Second, 30 * time.Second
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	since := time.Now()
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, limit, true, func(ctx context.Context) (bool, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:10248/healthz", nil)
		response, err := client.Do(request)
		if err == nil {
			_ = response.Body.Close()
		}
		if err != nil || response.StatusCode != http.StatusOK {
			since = time.Now()
		}
		return time.Since(since) > settle, nil
	})
	if err != nil {
		return fmt.Errorf("the kubelet does not stay up with the new configuration\n  see %s on the machine", s.log())
	}
	return nil
}
