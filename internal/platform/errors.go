package platform

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

const (
	// MaxRetry is the longest pause before a failed call to a platform is tried again.
	MaxRetry = 2 * time.Minute
	// Resync is how often what seems in order is compared with the spec anyway.
	Resync = 10 * time.Minute
)

// An Error is a failure whose kind is known.
type Error struct {
	// Reason is a condition's.
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Invalid says that a field does not fit what the platform has.
func Invalid(field, cause, fix string) error {
	return &Error{Reason: v1beta1.ReasonValidationFailed, Err: problem.Problem{Field: field, Cause: cause, Fix: fix}}
}

// A Fault is an error as a condition has it. The zero Fault is none.
type Fault struct{ Reason, Message string }

// FaultOf takes the reason of the first error that has one.
func FaultOf(err error) Fault {
	if err == nil {
		return Fault{}
	}
	fault := Fault{Reason: v1beta1.ReasonCloudError, Message: problem.OneLine(err)}
	if known, ok := errors.AsType[*Error](err); ok {
		fault.Reason = known.Reason
	}
	return fault
}

// WhileProgressing repeats work at once for as long as it fails at a new step each time. Work that takes dozens of
// calls would otherwise wait twice as long after each that a flaky cloud drops. An error names its step before a colon.
func WhileProgressing(ctx context.Context, work func() error) error {
	const maxSteps = 20
	var failedSteps []string
	for {
		err := work()
		fault := FaultOf(err)
		step, _, _ := strings.Cut(fault.Message, ":")
		progressed := !slices.Contains(failedSteps, step) && len(failedSteps) < maxSteps
		if fault.Reason != v1beta1.ReasonCloudError || !progressed || ctx.Err() != nil {
			return err
		}
		failedSteps = append(failedSteps, step)
	}
}
