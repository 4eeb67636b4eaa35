package fake

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Volume is what a workload's replicas keep across restarts.
type Volume struct {
	// Data identifies what it holds, and is "" while it is empty. A workload that starts empty makes a new identity.
	Data string
	// SetAside has the data that the workload has put to one side, by a name of its choice.
	SetAside map[string]string
	// Boots counts the starts that the volume has seen, and Used says that it has held data.
	Boots int
	Used  bool
}

// Open gives a new volume data that no other has, and refuses one that has lost its data.
func (v *Volume) Open() error {
	if v.emptied() {
		return errors.New("its volume holds no data")
	}
	if v.Data == "" {
		v.Data = "data-" + rand.Text()[:10]
	}
	v.Used = true
	return nil
}

func (v *Volume) emptied() bool { return v.Used && v.Data == "" }

func (r *Runtime) makeVolumes(p *plane, spec runtime.Plane, wanted []workload.Volume) error {
	for _, volume := range wanted {
		found := p.volumes[volume.Workload]
		switch {
		case spec.Restoring:
		case spec.Initialized && found == nil:
			return fmt.Errorf("%w: the volume of %s is missing", runtime.ErrDataLost, volume.Workload)
		case spec.Initialized && found.emptied():
			return fmt.Errorf("%w: the volume of %s is empty", runtime.ErrDataLost, volume.Workload)
		case !spec.Initialized && found != nil && found.Used:
			return fmt.Errorf("%w: the volume of %s has been in use", runtime.ErrUnexpectedData, volume.Workload)
		}
		if found == nil {
			p.volumes[volume.Workload] = &Volume{SetAside: map[string]string{}}
			r.changes++
		}
	}
	return nil
}

// Volume returns a copy of a workload's volume, which is zero if there is none.
func (r *Runtime) Volume(id, name string) (volume Volume) {
	r.read(id, func(p *plane) {
		if found := p.volumes[name]; found != nil {
			volume = *found
			volume.SetAside = maps.Clone(found.SetAside)
		}
	})
	return volume
}

// SetData replaces the data in a workload's volume, as the running workload would.
func (r *Runtime) SetData(id, name, data string) {
	r.update(id, func(p *plane) {
		if volume := p.volumes[name]; volume != nil {
			volume.Data, volume.Used = data, true
		}
	})
}

// EmptyVolume deletes the files in a workload's volume and leaves the volume. The workload restarts, and fails.
func (r *Runtime) EmptyVolume(id, name string) (putBack func()) {
	return r.replaceVolume(id, name, &Volume{SetAside: map[string]string{}, Used: true})
}

// LoseVolume deletes a workload's volume. The workload stops.
func (r *Runtime) LoseVolume(id, name string) (putBack func()) {
	return r.replaceVolume(id, name, nil)
}

func (r *Runtime) replaceVolume(id, name string, with *Volume) (putBack func()) {
	var old *Volume
	r.update(id, func(p *plane) {
		old = p.volumes[name]
		p.volumes[name] = with
		delete(p.instances, name)
	})
	return func() { r.replaceVolume(id, name, old) }
}
