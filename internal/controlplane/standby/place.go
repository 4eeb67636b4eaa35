package standby

import (
	"context"
	"errors"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Place is where a management side keeps its standbys' records, and what else they need to run.
type Place interface {
	ids(ctx context.Context) ([]string, error)
	// get returns nil if there is no record.
	get(ctx context.Context, id string) (*record, error)
	put(ctx context.Context, r *record) error
	// forget deletes a record.
	forget(ctx context.Context, id string) error

	// namespace is "" where a control plane can run without one.
	namespace(id string) string
	// open makes room for a standby, and close takes that away again.
	open(ctx context.Context, id string) error
	close(ctx context.Context, id string) error
	// runsForCluster reports whether a cluster has the keys, and runs the control plane as its own.
	runsForCluster(ctx context.Context, id string) (bool, error)
	// state says how far a standby is, to a process that has no runtime.
	state(ctx context.Context, id string) (string, error)
}

// The states of a standby.
const (
	starting = "Starting"
	running  = "Running"
)

// InHome is the Place of one machine.
func InHome(h home.Home) Place { return inHome{h} }

type inHome struct{ home.Home }

func (h inHome) records() statefile.Table[record] {
	return statefile.Table[record]{Dir: h.Standbys(), Durability: statefile.Durable}
}

func (h inHome) ids(context.Context) ([]string, error) { return h.records().IDs() }

func (h inHome) get(_ context.Context, id string) (*record, error) { return h.records().Get(id) }

func (h inHome) put(_ context.Context, r *record) error { return h.records().Put(r.id(), *r) }

func (h inHome) forget(_ context.Context, id string) error { return h.records().Delete(id) }

func (inHome) namespace(string) string { return "" }

func (inHome) open(context.Context, string) error { return nil }

func (inHome) close(context.Context, string) error { return nil }

// runsForCluster does not ask the management API, which may have been lost. Only a cluster applies a plane at another priority.
func (h inHome) runsForCluster(_ context.Context, id string) (bool, error) {
	group, err := supervisor.Groups(h.Home).Get(id)
	return group != nil && !group.Remove && group.Priority != workload.Spare, err
}

func (h inHome) state(_ context.Context, id string) (string, error) {
	report, err := supervisor.Reports(h.Home).Get(id)
	if report == nil || slices.ContainsFunc(report.Processes, func(p supervisor.ProcessReport) bool {
		return p.Phase != supervisor.Ready
	}) {
		return starting, err
	}
	return running, nil
}

// IDs lists a home's standbys, with those that are being handed over.
func IDs(h home.Home) []string {
	ids, _ := inHome{h}.records().IDs()
	return ids
}

// Releases are those that a home's standbys run.
func Releases(h home.Home) (releases []v1beta1.PinnedRelease, err error) {
	for _, id := range IDs(h) {
		r, readErr := inHome{h}.records().Get(id)
		if err = errors.Join(err, readErr); r != nil {
			releases = append(releases, r.Spec.Hangar.Release)
		}
	}
	return releases, err
}
