package platform_test

import (
	"errors"
	"testing"

	"github.com/hangar-project/hangar/internal/platform"
)

func TestWorkIsRepeatedOnlyWhileItGetsFurther(t *testing.T) {
	network, router := errors.New("creating the network: 503"), errors.New("creating the router: 503")
	invalid := platform.Invalid("flavor", "there is none", "")
	for name, c := range map[string]struct {
		outcomes []error
		calls    int
	}{
		"success needs one call":             {[]error{nil}, 1},
		"each step may fail once":            {[]error{network, router, nil}, 3},
		"a step that fails again ends it":    {[]error{network, router, network, nil}, 3},
		"a fault of the spec is not retried": {[]error{invalid, nil}, 1},
	} {
		calls := 0
		err := platform.WhileProgressing(t.Context(), func() error {
			calls++
			return c.outcomes[calls-1]
		})
		if calls != c.calls || !errors.Is(err, c.outcomes[c.calls-1]) {
			t.Errorf("%s: %d calls ended with %v", name, calls, err)
		}
	}
}
