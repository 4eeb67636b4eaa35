package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Volume is the data directory of one unit. The checks are here, and not in etcd's process, because a cluster keeps
// the build of Hangar that it started with as its etcd.
type Volume struct {
	Home  home.Home
	Group string
	Unit  string
}

// usedMarker lies beside a data directory whose unit has been ready.
const usedMarker = "data.used"

// A lostError keeps a unit from starting until its data is back.
type lostError struct{ error }

func (v Volume) path(name string) string {
	return filepath.Join(UnitDir(v.Home, v.Group, v.Unit), name)
}

// Dir is the volume's path.
func (v Volume) Dir() string { return v.path(workload.DataDir) }

// Create makes the directory. The supervisor never does: to it, a missing one is lost data.
func (v Volume) Create() error { return os.MkdirAll(v.Dir(), 0o700) }

// Used reports whether the volume has ever held data.
func (v Volume) Used() bool {
	_, err := os.Stat(v.path(usedMarker))
	return err == nil || datadir.StoreIn(v.Dir()).Initialized()
}

func (v Volume) markUsed() error {
	if err := statefile.Replace(v.path(usedMarker), nil, statefile.Durable); err != nil {
		return err
	}
	return datadir.StoreIn(v.Dir()).Claim(v.Group)
}

// CheckExists fails if the directory itself is gone.
func (v Volume) CheckExists() error {
	_, err := os.Stat(v.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing", v.Dir())
	}
	return err
}

// CheckFiles is a quick look for lost data, while the unit is stopped.
func (v Volume) CheckFiles() error { return v.check(datadir.Store.CheckFiles) }

// Check also reads the files.
func (v Volume) Check() error { return v.check(datadir.Store.Check) }

func (v Volume) check(checkStore func(store datadir.Store, id string) error) error {
	if err := v.CheckExists(); err != nil {
		return err
	}
	if v.Unit != v1beta1.Etcd || !v.Used() {
		return nil
	}
	// The zero value stands for no order. etcd itself reports one that it cannot read.
	order, _ := statefile.Read[datadir.RestoreOrder](v.path(workload.File(datadir.RestoreOrderFile)))
	store, needed := datadir.NextStore(v.Dir(), order)
	if !needed {
		return nil
	}
	return checkStore(store, v.Group)
}

func (k *keeper) volume() Volume {
	return Volume{Home: k.group.home, Group: k.group.id, Unit: k.unit.Name}
}

// checkVolume runs before each start.
func (k *keeper) checkVolume() error {
	if !k.unit.Volume {
		return nil
	}
	if err := k.volume().Check(); err != nil {
		return lostError{err}
	}
	return nil
}

func (k *keeper) markVolumeUsed() {
	if !k.unit.Volume {
		return
	}
	if err := k.volume().markUsed(); err != nil {
		k.group.log.Error("cannot mark a volume as used", "id", k.group.id, "error", err)
	}
}
