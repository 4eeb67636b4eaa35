package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestExposeComparesAStoppedPlaneWithItsVolume(t *testing.T) {
	const wal, database, id = "data/member/wal/0-0.wal", "data/member/snap/db", "data/member/control-plane.json"
	whole := map[string]string{"data.used": "", wal: "x", database: "x"}
	emptied := map[string]string{"data.used": ""}
	foreign := map[string]string{wal: "x", database: "x", id: `{"format": 1, "data": "other"}`}
	fresh := runtime.Plane{ID: "own"}
	initialized := runtime.Plane{ID: "own", Initialized: true}
	restoring := runtime.Plane{ID: "own", Initialized: true, Restoring: true}
	for name, tc := range map[string]struct {
		plane runtime.Plane
		files map[string]string
		want  error
	}{
		"a new plane can be exposed twice":         {fresh, nil, nil},
		"one that never ran is not lost":           {initialized, nil, nil},
		"one with its files is not lost":           {initialized, whole, nil},
		"one whose files are gone is lost":         {initialized, emptied, runtime.ErrDataLost},
		"one with another's files is lost":         {initialized, foreign, runtime.ErrDataLost},
		"a restore needs no data":                  {restoring, emptied, nil},
		"a restore may replace another's data":     {restoring, foreign, nil},
		"one that has data is never taken for new": {fresh, whole, runtime.ErrUnexpectedData},
	} {
		t.Run(name, func(t *testing.T) {
			h := home.Home(t.TempDir())
			needs := workload.Needs{
				Listeners: []workload.Listener{{PortID: workload.PortID{Workload: v1beta1.Etcd, Port: "client"}}},
				Volumes:   []workload.Volume{{Workload: v1beta1.Etcd}},
			}
			Must(local.New(h, loopback).Expose(t.Context(), fresh, needs))(t)
			for file, content := range tc.files {
				path := filepath.Join(supervisor.UnitDir(h, "own", v1beta1.Etcd), file)
				Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				Check(t, os.WriteFile(path, []byte(content), 0o600))
			}
			if _, err := local.New(h, loopback).Expose(t.Context(), tc.plane, needs); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}
