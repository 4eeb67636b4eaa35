package standby

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// A record is a standby as it is stored. It is there from before its first process until its cluster holds the keys.
type record struct {
	Born time.Time                      `json:"born"`
	Spec v1beta1.HostedControlPlaneSpec `json:"spec"`
	Keys pki.Stored                     `json:"keys"`
	// Data is that of the Source that it is a clone of, or "".
	Data string `json:"data,omitempty"`
	// Owner is the HostedCluster that took it, or retired. It is never changed once it is set.
	Owner types.UID `json:"owner,omitempty"`
}

const retired types.UID = "retired"

func (r *record) id() string { return r.Spec.Hangar.ID }

// isOf reports whether a standby is what the pool would make now. A clone has its source's settings, which may have changed.
func (r *record) isOf(t *template) bool {
	spec := t.spec
	spec.Hangar.ID, spec.ClusterID = r.id(), r.Spec.ClusterID
	// As text, since the record's has been through that.
	wanted, _ := json.Marshal(spec)
	has, _ := json.Marshal(r.Spec)
	return r.Data == t.data() && bytes.Equal(has, wanted)
}

// A Summary describes a standby to a person.
type Summary struct {
	ID, Version, State string
	// CloneOf is the name of its source, or "".
	CloneOf string
	Born    time.Time
}

// List describes the standbys that nobody has taken.
func List(ctx context.Context, place Place) (all []Summary, _ error) {
	ids, err := place.ids(ctx)
	for _, id := range ids {
		r, err := place.get(ctx, id)
		if err != nil {
			return all, err
		}
		if r == nil || r.Owner != "" {
			continue
		}
		state, err := place.state(ctx, id)
		if err != nil {
			return all, err
		}
		own := &r.Spec.Hangar
		all = append(all, Summary{ID: id, Version: own.Release.Version, State: state, CloneOf: own.CloneFrom, Born: r.Born})
	}
	return all, err
}

// Count includes the standbys that are being handed over or removed.
func Count(ctx context.Context, place Place) (int, error) {
	ids, err := place.ids(ctx)
	return len(ids), err
}
