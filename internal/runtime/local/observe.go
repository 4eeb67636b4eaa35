package local

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Observe implements runtime.Runtime.
func (r *Runtime) Observe(_ context.Context, plane runtime.Plane) (state runtime.State, err error) {
	if err := r.observeRoutes(plane, &state); err != nil {
		return state, err
	}
	record, err := supervisor.Groups(r.home).Get(plane.ID)
	if record == nil {
		return state, err
	}
	report, err := supervisor.CurrentReport(r.home, plane.ID)
	if err != nil {
		return state, err
	}
	for _, unit := range record.Units {
		state.Workloads = append(state.Workloads, unitStatus(unit, report))
	}
	state.Stopping = report == nil || slices.ContainsFunc(report.Processes, func(p supervisor.ProcessReport) bool {
		return !slices.ContainsFunc(record.Units, func(u supervisor.Unit) bool { return u.Name == p.Unit })
	})
	state.DiskFull = r.checkRoom(plane.ID, record)
	return state, nil
}

// checkRoom looks at the home, and at each volume, which may have been moved to a disk of its own.
func (r *Runtime) checkRoom(id string, record *supervisor.Group) error {
	err := statefile.CheckRoom(string(r.home))
	for _, unit := range record.Units {
		if unit.Volume && err == nil {
			err = statefile.CheckRoom(filepath.Join(supervisor.UnitDir(r.home, id, unit.Name), workload.DataDir))
		}
	}
	return err
}

// unitStatus is that of the unit's worst process.
func unitStatus(unit supervisor.Unit, report *supervisor.Report) v1beta1.ComponentStatus {
	status := v1beta1.ComponentStatus{Name: unit.Name, State: v1beta1.ComponentReady}
	if report != nil && report.Error != "" {
		status.State, status.Message = v1beta1.ComponentFailing, report.Error
		return status
	}
	order := []v1beta1.ComponentState{
		v1beta1.ComponentReady, v1beta1.ComponentWaiting, v1beta1.ComponentStarting, v1beta1.ComponentFailing,
	}
	for _, command := range unit.Commands {
		process, current := report.Process(unit, command)
		state := v1beta1.ComponentState(process.Phase)
		if !current {
			state = v1beta1.ComponentStarting
		}
		status.Restarts += process.Restarts
		if slices.Index(order, state) > slices.Index(order, status.State) {
			status.State, status.Message = state, process.Message
		}
	}
	return status
}

func (r *Runtime) observeRoutes(plane runtime.Plane, state *runtime.State) error {
	routes, err := gateway.Table(r.home).Get(plane.ID)
	if routes == nil {
		return err
	}
	var outcomes gateway.Report
	if report, _ := gateway.Reports(r.home).Get(plane.ID); report != nil {
		outcomes = *report
	}
	for _, name := range slices.Sorted(maps.Keys(*routes)) {
		var e runtime.Endpoint
		port, _, _ := strings.Cut(name, "@")
		e.Workload, e.Port, _ = strings.Cut(port, "/")
		route, outcome := (*routes)[name], outcomes[name]
		e.Address.Port = int32(route.Listen.Port())
		switch {
		case !outcome.Route.SameWay(route):
		case outcome.Error != "":
			e.Problem = fmt.Sprintf("the gateway cannot publish %s: %s\n"+
				"  free the port; `ss -ltnp 'sport = %d'` shows who has it",
				e.Workload, outcome.Error, route.Listen.Port())
		default:
			e.Serving = true
		}
		if route.Listen.Addr().IsLoopback() {
			e.Note = "only this machine can connect, until `hangar up --bind-address` names another address"
		}
		state.Endpoints = append(state.Endpoints, e)
		state.AddActivity(plane, outcome.Activity)
	}
	return nil
}
