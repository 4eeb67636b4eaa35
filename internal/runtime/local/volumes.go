package local

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
)

// ensureVolume makes the volume of a new plane, and checks that of any other.
func (r *Runtime) ensureVolume(plane runtime.Plane, unit string) error {
	volume := supervisor.Volume{Home: r.home, Group: plane.ID, Unit: unit}
	switch {
	case plane.Restoring:
		return volume.Create()
	case plane.Initialized:
		return r.checkVolume(volume)
	case volume.Used():
		return fmt.Errorf("%w: %s has been in use\n  put back the Secret with its keys, or restore a backup with --replace",
			runtime.ErrUnexpectedData, volume.Dir())
	default:
		return volume.Create()
	}
}

// checkVolume leaves the files of a unit that is meant to run to the supervisor, since that unit may be moving them.
func (r *Runtime) checkVolume(volume supervisor.Volume) error {
	if err := volume.CheckExists(); err != nil {
		return dataLost(err)
	}
	group, err := supervisor.Groups(r.home).Get(volume.Group)
	if err != nil {
		return err
	}
	if group == nil || !slices.ContainsFunc(group.Units, func(u supervisor.Unit) bool { return u.Name == volume.Unit }) {
		return dataLost(volume.CheckFiles())
	}
	report, _ := supervisor.CurrentReport(r.home, volume.Group) // Observe reports a supervisor that is not running.
	if report == nil {
		return nil
	}
	for _, process := range report.Processes {
		if process.Unit == volume.Unit && process.DataLost != "" {
			return dataLost(errors.New(process.DataLost))
		}
	}
	return nil
}

// dataLost returns nil for no cause.
func dataLost(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w, and %s\n  put the files back, restore a backup with --replace, or destroy the cluster",
		runtime.ErrDataLost, cause, datadir.NeverEmpty)
}
