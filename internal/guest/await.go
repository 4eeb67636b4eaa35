package guest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// A check is a path that has to answer, with some text in the body.
type check struct{ path, has string }

// await returns once each check has passed, in turn.
func await(ctx context.Context, config *rest.Config, checks ...check) error {
	c, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(c.Transport)
	for _, next := range checks {
		if err := wait.PollUntilContextCancel(ctx, 40*time.Millisecond, true, func(ctx context.Context) (bool, error) { return next.passes(ctx, c, config.Host), nil }); err != nil {
			return err
		}
	}
	return nil
}

func (c check) passes(ctx context.Context, client *http.Client, host string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, host+c.path, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.StatusCode == http.StatusOK && bytes.Contains(body, []byte(c.has))
}

// AwaitAnswers returns once a starting API server, whose store has been used before, answers rightly. Before
// that it denies what is allowed, and knows no custom resource. The two steps left out take seconds to find
// that they have nothing to do.
func AwaitAnswers(ctx context.Context, config *rest.Config) error {
	return await(ctx, config, check{path: "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"})
}
