package embedded

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/recovery"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/framework"
)

const tenant, management = "0123456789ab", "m0"

// homeWithACluster has nothing of the management side. With a copy, the cluster's objects lie beside its data.
func homeWithACluster(t *testing.T, withCopy bool) home.Home {
	h := home.Home(t.TempDir())
	framework.Check(t, os.MkdirAll(filepath.Join(h.Plane(tenant), "etcd/data/member/wal"), 0o700))
	if withCopy {
		var objects recovery.Objects
		objects.Cluster.Namespace, objects.Cluster.Name = "clusters", "demo"
		framework.Check(t, statefile.Write(filepath.Join(h.Plane(tenant), "objects.json"), objects))
	}
	return h
}

func TestALostManagementAPIIsReplacedOnlyIfNothingIsLostByThat(t *testing.T) {
	emptied := func(h home.Home) error {
		return os.MkdirAll(filepath.Join(h.Plane(management), "etcd/data/member/wal"), 0o700)
	}
	for name, tc := range map[string]struct {
		withCopy bool
		prepare  func(home.Home) error
		// want is nil if it is replaced.
		want []string
	}{
		"its directory is gone": {withCopy: true},
		"a standby is no obstacle": {withCopy: true, prepare: func(h home.Home) error {
			return errors.Join(supervisor.Groups(h).Put("spare", supervisor.Group{}),
				statefile.Write(filepath.Join(h.Standbys(), "spare.json"), struct{}{}))
		}},
		"some of it is left": {
			withCopy: true,
			prepare:  emptied,
			want:     []string{"wal is missing", "cluster clusters/demo", "takes the clusters back"},
		},
		"a cluster has no copy": {want: []string{"not on record", tenant, "leave this home as it is"}},
		"the disk with all planes is not mounted": {withCopy: true, want: []string{tenant}, prepare: func(h home.Home) error {
			return errors.Join(supervisor.Groups(h).Put(tenant, supervisor.Group{}), os.RemoveAll(h.Planes()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := homeWithACluster(t, tc.withCopy)
			settings := Settings{ID: management, Initialized: true}
			if tc.prepare != nil {
				framework.Check(t, tc.prepare(h))
			}
			err := checkManagement(h, &settings)
			if tc.want != nil {
				framework.ErrorContains(t, err, tc.want...)
			}
			if replaced := err == nil && !settings.Initialized; replaced != (tc.want == nil) {
				t.Errorf("initialized: %t, error: %v", settings.Initialized, err)
			}
		})
	}
}

func TestLostSettingsAreNeverTakenForANewHome(t *testing.T) {
	h := homeWithACluster(t, true)
	_, err := ReadSettings(h)
	framework.ErrorContains(t, err, "home.json is missing", "cluster clusters/demo")
	if errors.Is(err, fs.ErrNotExist) {
		t.Error("the error is that of a home that was never up")
	}

	spare := framework.Must(statefile.Encode(Settings{ID: management, Initialized: true}))(t)
	units := []supervisor.Unit{
		{Name: v1beta1.Etcd}, {Name: Operator, Files: workload.Files{settingsFile: workload.Reloaded(spare)}},
	}
	framework.Check(t, supervisor.Groups(h).Put(management, supervisor.Group{Units: units}))
	if s := framework.Must(ReadSettings(h))(t); s.ID != management || !s.Initialized {
		t.Errorf("the spare copy reads as %+v", s)
	}
}
