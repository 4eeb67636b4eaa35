package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/gateway"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/supervisor"
)

// Observe implements runtime.Runtime.
func (r *Runtime) Observe(_ context.Context, plane runtime.Plane) (state runtime.State, err error) {
	if state.Endpoints, err = r.endpoints(plane.ID); err != nil {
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
	return state, nil
}

// unitStatus is that of the unit's worst process.
func unitStatus(unit supervisor.Unit, report *supervisor.Report) v1beta1.ComponentStatus {
	status := v1beta1.ComponentStatus{Name: unit.Name, State: v1beta1.ComponentReady}
	if report != nil && report.Error != "" {
		status.State, status.Message = v1beta1.ComponentFailing, report.Error
		return status
	}
	order := []v1beta1.ComponentState{v1beta1.ComponentReady, v1beta1.ComponentWaiting, v1beta1.ComponentStarting, v1beta1.ComponentFailing}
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

func (r *Runtime) endpoints(id string) ([]runtime.Endpoint, error) {
	routes, err := gateway.Table(r.home).Get(id)
	if routes == nil {
		return nil, err
	}
	var outcomes gateway.Report
	if report, _ := gateway.Reports(r.home).Get(id); report != nil {
		outcomes = *report
	}
	var endpoints []runtime.Endpoint
	for _, name := range slices.Sorted(maps.Keys(*routes)) {
		var e runtime.Endpoint
		e.Workload, e.Port, _ = strings.Cut(name, "/")
		route, outcome := (*routes)[name], outcomes[name]
		switch {
		case !outcome.Route.Equal(route):
		case outcome.Error != "":
			e.Problem = fmt.Sprintf("the gateway cannot publish %s: %s\n  free the port; `ss -ltnp 'sport = %d'` shows who has it", e.Workload, outcome.Error, route.Listen.Port())
		default:
			e.Serving = true
		}
		if route.Listen.Addr().IsLoopback() {
			e.Note = "only this machine can connect, until `hangar up --bind-address` names another address"
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}
