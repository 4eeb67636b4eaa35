package lifecycle_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestARestoreEndsWithTheKeysOfItsData(t *testing.T) {
	own, other := running(t), running(t)
	order := &restore.Order{ID: "a", State: backup.State{Keys: Must(other.Portable())(t)}}
	Property(t, func(r *rapid.T) {
		c := new(*own)
		c.Order = order
		c.DataLost = rapid.Bool().Draw(r, "data lost")
		for i := 0; i == 0 || c.Restoring(); i++ {
			seen := healthy()
			seen.Stopped = true
			if i <= 6 && rapid.Bool().Draw(r, "goes wrong") {
				seen = withAPIServer(rapid.SampledFrom([]v1beta1.ComponentState{v1beta1.ComponentStarting, v1beta1.ComponentFailing}).Draw(r, "state"))
				seen.Task.Done = false
			}
			c.Now = c.Now.Add(time.Duration(rapid.IntRange(0, 200).Draw(r, "seconds")) * time.Second)
			step(t, c, seen)
			c.State = Must(state.Load(Must(c.Store())(t)))(t)
		}
		want := other
		if _, step := c.EtcdStep(); step == datadir.RollBack && !c.DataLost {
			want = own
		}
		Check(t, c.Admit())
		if !reflect.DeepEqual(c.Authorities, want.Authorities) || !reads(c.State, want.State) || c.Restore.Before != nil || c.Restoring() {
			r.Fatalf("it ends as %+v with the wrong keys", c.Restore.RestoreStatus)
		}
	})
}

func TestAClusterThatGetsAnothersDataKeepsItsKeys(t *testing.T) {
	c := running(t)
	before := c.SigningKey
	c.Order = &restore.Order{ID: "a", State: backup.State{Keys: Must(running(t).Portable())(t)}}
	Check(t, c.Order.MakeCopy("id", v1beta1.Rotations{}, state.OwnKeys{}, c.Now))
	step(t, c, lifecycle.Observed{Stopped: true})
	if c.Restore.Stage != v1beta1.RestoreLoading || !bytes.Equal(c.SigningKey, before) {
		t.Errorf("at %s it has other keys", c.Restore.Stage)
	}
}
