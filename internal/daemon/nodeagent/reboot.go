package nodeagent

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

const (
	// rebootManager is Flatcar's. It would reboot the machine five minutes after an update, with no drain, and at the
	// same time as its neighbours.
	rebootManager = "locksmithd.service"
	// rebootSentinel appears when an update waits for a reboot.
	rebootSentinel = "/run/reboot-required"
	sentinelPeriod = 30 * time.Second
)

// ownsReboots reports whether the machine would reboot itself. A user who has masked the manager has other plans.
func (d Disk) ownsReboots() bool {
	if masked, _ := os.Readlink(d.path(ignition.UnitDir + "/" + rebootManager)); masked == os.DevNull || !d.hasSystemd() {
		return false
	}
	return slices.ContainsFunc([]string{"/usr/lib/systemd/system/", "/lib/systemd/system/"}, func(dir string) bool {
		return d.exists(dir + rebootManager)
	})
}

// takeOverReboots stops the manager until the next boot, when the agent does so again.
func (d Disk) takeOverReboots(ctx context.Context) error {
	if !d.ownsReboots() {
		return nil
	}
	return systemctl(ctx, "mask", "--runtime", "--now", rebootManager)
}

func (d Disk) giveBackReboots(ctx context.Context) error {
	if !d.ownsReboots() {
		return nil
	}
	if err := systemctl(ctx, "unmask", "--runtime", rebootManager); err != nil {
		return err
	}
	return systemctl(ctx, "start", "--no-block", rebootManager)
}

func (d Disk) bootID() string {
	id, _ := os.ReadFile(d.path("/proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(id))
}

// wantedReboot is the value of the annotation that asks for one.
func (d Disk) wantedReboot() string {
	if d.ownsReboots() && d.exists(rebootSentinel) {
		return d.bootID()
	}
	return ""
}

// rebootIfDrained reboots only a machine that has asked for that in this boot.
func (a *agent) rebootIfDrained(ctx context.Context, node *corev1.Node) {
	if wanted := a.disk.wantedReboot(); wanted == "" || node.Annotations[ignition.RebootAnnotation] != wanted {
		return
	}
	a.log.Info("rebooting for an update of the operating system")
	if err := systemctl(ctx, "reboot", "--no-block"); err != nil && ctx.Err() == nil {
		a.log.Error("cannot reboot", "error", err)
	}
}
