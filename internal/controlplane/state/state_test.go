package state_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestARecordOfTheFirstReleaseIsReadWhole(t *testing.T) {
	const released = `{"format": 1, "data": {
		"rotated": {"ca": "monday"}, "stage": "Reissuing", "nextKey": "a2V5", "withdrawing": true,
		"restore": {"id": "a", "url": "/backup", "stage": "Loading", "since": null, "before": {"ca.crt": "b2xk"}}
	}}`
	got := Must(state.ReadRecord(map[string][]byte{"operations.json": []byte(released)}))(t)
	want := state.Record{
		KeyRotation: state.KeyRotation{
			Rotated:     v1beta1.Rotations{CA: "monday"},
			Stage:       v1beta1.RotationReissuing,
			NextKey:     []byte("key"),
			Withdrawing: true,
		},
		Restore: &state.Restore{
			RestoreStatus: v1beta1.RestoreStatus{ID: "a", URL: "/backup", Stage: v1beta1.RestoreLoading},
			Before:        map[string][]byte{"ca.crt": []byte("old")},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestABackupHasTheRotationAndNothingElseOfTheRecord(t *testing.T) {
	s := Must(state.New(state.NewID(), v1beta1.Rotations{CA: "monday"}, state.OwnKeys{}, time.Now()))(t)
	s.Used = true
	s.Lock = v1beta1.OperationUpgrade
	restored := Must(state.Load(pki.Stored{Roots: Must(s.Portable())(t)}))(t)
	if want := (state.Record{KeyRotation: s.KeyRotation}); !reflect.DeepEqual(restored.Record, want) {
		t.Errorf("got %+v, want %+v", restored.Record, want)
	}
}
