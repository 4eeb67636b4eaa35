package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// The operating system of a CoreOS machine is moved by the unit that did so at its first boot, which runs the release's
// own machine-config-daemon. The agent writes the new files, arms that unit and reboots. It commits the configuration
// once the daemon is done.

const (
	firstBootUnit = "machine-config-daemon-firstboot.service"
	// moveFile is there from when a move is staged until its configuration is committed.
	moveFile = ignition.StateDir + "/system-move.json"
)

// A move says for which configuration, and in which boot, a move was staged.
type move struct {
	Hash string `json:"hash"`
	Boot string `json:"boot"`
}

// A moveStage is how far a change has brought the operating system.
type moveStage int

const (
	stays moveStage = iota
	staged
	moved
)

var errMoving = errors.New("the machine is moving to another operating system")

func (d Disk) isCoreOS() bool { return d.exists("/run/ostree-booted") }

// awaitSystem returns errMoving while the release's daemon is at work.
func (d Disk) awaitSystem(ctx context.Context) error {
	last, err := statefile.Read[move](d.path(moveFile))
	if err != nil || last.Boot == d.bootID() || !d.exists(ignition.FirstBootFile) {
		return nil //nolint:nilerr // no move is under way
	}
	if systemctl(ctx, "is-failed", "--quiet", firstBootUnit) == nil {
		return nil // stageSystem reports that, or takes a configuration that may repair it
	}
	return errMoving
}

// stageSystem comes before Apply, and can be repeated.
func (c *Change) stageSystem(ctx context.Context) (moveStage, error) {
	d := c.disk
	last, err := statefile.Read[move](d.path(moveFile))
	underway := err == nil
	rebooted := underway && last.Boot != d.bootID() && c.Settings.System == c.before.System
	switch {
	case !underway && c.Settings.System == c.before.System:
		return stays, nil
	case rebooted && d.exists(ignition.FirstBootFile) && last.Hash == c.Settings.Hash:
		return stays, errors.New("the release's daemon could not move the operating system\n  see `journalctl -u " + firstBootUnit + "` on the machine")
	case rebooted && last.Hash == c.Settings.Hash:
		return moved, nil
	}
	i := slices.IndexFunc(c.entries, func(e ignition.Entry) bool { return e.Path == ignition.MachineConfigFile })
	if i < 0 {
		return stays, errors.New("the configuration has no MachineConfig")
	}
	rendered, err := ignition.Content(c.entries[i].Contents)
	if err != nil {
		return stays, err
	}
	next, firstBoot, err := ignition.ReadSystem(rendered)
	if err != nil {
		return stays, err
	}
	if err := d.undoSystem(ctx, next); err != nil {
		return stays, err
	}
	record, err := statefile.Encode(move{Hash: c.Settings.Hash, Boot: d.bootID()})
	if err != nil {
		return stays, err
	}
	if err := d.write(moveFile, 0o600, record); err != nil {
		return stays, err
	}
	return staged, d.write(ignition.FirstBootFile, 0o644, firstBoot)
}

// undoSystem takes away what the daemon added last time. It starts from a bare image, and only ever adds.
func (d Disk) undoSystem(ctx context.Context, next ignition.System) error {
	rendered, err := os.ReadFile(d.path(ignition.MachineConfigFile))
	if err != nil {
		return err
	}
	have, _, err := ignition.ReadSystem(rendered)
	if err != nil {
		return fmt.Errorf("%s: %w", ignition.MachineConfigFile, err)
	}
	if len(have.Extensions) > 0 || have.HasOwnKernel() {
		if err := run(ctx, "rpm-ostree", "reset"); err != nil {
			return err
		}
	}
	var deletions []string
	for _, argument := range without(have.Arguments(), next.Arguments()) {
		deletions = append(deletions, "--delete-if-present="+argument)
	}
	if deletions == nil {
		return nil
	}
	return run(ctx, "rpm-ostree", append([]string{"kargs"}, deletions...)...)
}

// rebootIntoSystem comes after Apply. It returns errMoving if all goes well.
func (c *Change) rebootIntoSystem(ctx context.Context) error {
	for _, name := range without(c.before.Units, c.Settings.Units) {
		_ = systemctl(ctx, "disable", "--", name) // its file may be gone already
	}
	if err := systemctl(ctx, append([]string{"enable", "--"}, c.Settings.Units...)...); err != nil {
		return err
	}
	if err := systemctl(ctx, "reboot", "--no-block"); err != nil {
		return err
	}
	return errMoving
}
