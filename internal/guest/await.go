package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/release"
)

// AwaitUsable returns once a new cluster's first Pod would be admitted, which takes the default ServiceAccount that
// its controllers make.
func (a API) AwaitUsable(ctx context.Context, access Access) error {
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		api := cluster.Metadata.Resource(core("serviceaccounts")).Namespace(metav1.NamespaceDefault)
		accounts, err := api.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=default", ResourceVersion: "0"})
		if err != nil {
			return fmt.Errorf("watching for the default ServiceAccount: %w", err)
		}
		defer accounts.Stop()
		for event := range accounts.ResultChan() {
			if event.Type == watch.Added {
				return nil
			}
		}
		return errors.New("the controller manager has not made the default ServiceAccount")
	})
}

// AwaitAnswers returns once a starting API server answers rightly. Before that it denies what is allowed, and knows no
// custom resource. With a new store it may still lack its default roles, which only the operator can do without.
func (a API) AwaitAnswers(ctx context.Context, access Access) error {
	// These two take seconds to find that they have nothing to do.
	const path = "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=kms-providers" +
		"&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"
	return a.with(ctx, access, func(cluster *cache.Cluster) error { return await(ctx, cluster, probe{path: path}) })
}

// AwaitOpenShift returns once the API server passes requests on to some aggregated groups and, if implicitRedirect
// is not empty, `oc login` would be sent there with its token.
func (a API) AwaitOpenShift(ctx context.Context, access Access, groups []string, implicitRedirect string) error {
	probes := []probe{{path: "/apis/config.openshift.io/v1/ingresses/cluster"}}
	for _, group := range groups {
		probes = append(probes, probe{path: "/apis/" + group + "/v1"})
	}
	if implicitRedirect != "" {
		path := "/apis/oauth.openshift.io/v1/oauthclients/" + openshift.ChallengingClient
		probes = append(probes, probe{path: path, contains: `"` + implicitRedirect + `"`})
	}
	// Until cluster-policy-controller has given out user IDs, no pod is admitted.
	probes = append(probes, probe{path: "/api/v1/namespaces/default", contains: "openshift.io/sa.scc.uid-range"})
	return a.with(ctx, access, func(cluster *cache.Cluster) error { return await(ctx, cluster, probes...) })
}

// AwaitOLM returns once a cluster serves OLM's APIs, and lets the caller read them.
func AwaitOLM(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster, err := cache.Connect(ctx, config)
	if err != nil {
		return err
	}
	var probes []probe
	for _, resource := range release.OLMResources() {
		probes = append(probes, probe{path: "/apis/operators.coreos.com/" + resource + "?limit=1"})
	}
	return await(ctx, cluster, probes...)
}

// A probe is a path that has to answer, with some text in the body.
type probe struct{ path, contains string }

// await returns once each probe has passed, in turn.
func await(ctx context.Context, cluster *cache.Cluster, probes ...probe) error {
	for _, p := range probes {
		passes := func(ctx context.Context) (bool, error) { return p.passes(ctx, cluster), nil }
		if err := wait.PollUntilContextCancel(ctx, 40*time.Millisecond, true, passes); err != nil {
			return fmt.Errorf("waiting for %s: %w", p.path, err)
		}
	}
	return nil
}

func (p probe) passes(ctx context.Context, cluster *cache.Cluster) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, cluster.Config.Host+p.path, nil)
	if err != nil {
		return false
	}
	response, err := cluster.HTTP.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.StatusCode == http.StatusOK && bytes.Contains(body, []byte(p.contains))
}
