package local_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestANewOperatorWithTheSamePlanWritesNoFile(t *testing.T) {
	h := home.Home(t.TempDir())
	plane := runtime.Plane{ID: "steady"}
	needs := workload.Needs{
		Listeners: []workload.Listener{
			{PortID: workload.PortID{Workload: "api", Port: "https"}, Publish: &workload.Publishing{}},
		},
		Volumes: []workload.Volume{{Workload: "api"}},
	}
	plan := []workload.Workload{{
		Name:     "api",
		Replicas: 1,
		Volume:   true,
		Files:    workload.Files{"a": workload.Static([]byte("a")), "b": workload.Reloaded([]byte("b"))},
		Processes: []workload.Process{
			{Name: "api", Flags: workload.Flags{"c": "c", "d": "d"}, Env: map[string]string{"E": "e", "F": "f"}},
		},
	}}
	reconcile := func() {
		rt := local.New(h, loopback)
		Must(rt.Expose(t.Context(), plane, needs))(t)
		Check(t, rt.Apply(t.Context(), plane, plan))
		Check(t, rt.Refresh(t.Context(), plane, plan))
	}
	eachPath := func(visit func(path string) error) {
		Check(t, filepath.WalkDir(string(h), func(path string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return visit(path)
		}))
	}

	reconcile()
	old := time.Unix(1, 0)
	eachPath(func(path string) error { return os.Chtimes(path, old, old) })
	plane.Initialized = true
	reconcile()
	eachPath(func(path string) error {
		if !Must(os.Stat(path))(t).ModTime().Equal(old) {
			t.Errorf("%s was written", path)
		}
		return nil
	})
}
