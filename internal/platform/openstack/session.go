package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	services "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
)

// A session has a token that renews itself, and the services of one region.
type session struct {
	cloud                           clouds.Cloud
	keystone, neutron, nova, glance *gophercloud.ServiceClient
	projectID, userID               string
	// region is Nova's, also where clouds.yaml names none.
	region  string
	catalog *tokens.ServiceCatalog
	began   time.Time
}

// microversion is the first with the present form of server groups. Without any, Nova ignores a filter by tag.
const microversion = "2.64"

func signIn(ctx context.Context, cloud clouds.Cloud) (*session, error) {
	const doing = "signing in"
	options := cloud.SignIn()
	s := &session{cloud: cloud, began: time.Now()}
	provider, err := services.NewClient(options.IdentityEndpoint)
	if err != nil {
		return nil, explain(doing, err)
	}
	provider.UserAgent.Prepend("hangar")
	provider.RetryFunc = retry
	provider.HTTPClient = http.Client{Transport: transport{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig:     cloud.TLS(),
		TLSHandshakeTimeout: 15 * time.Second,
		IdleConnTimeout:     4 * time.Second,
	}}}
	if err := services.AuthenticateV3(ctx, provider, &options, gophercloud.EndpointOpts{}); err != nil {
		return nil, explain(doing, err)
	}
	result, _ := provider.GetAuthResult().(tokens.CreateResult)
	project, projectErr := result.ExtractProject()
	user, userErr := result.ExtractUser()
	s.catalog, err = result.ExtractServiceCatalog()
	if errors.Join(err, projectErr, userErr) != nil || project == nil || user == nil {
		return nil, &platform.Error{
			Reason: v1beta1.ReasonInvalidCredentials,
			Err:    errors.New("signing in: Keystone's token is for no project\n  set auth.project_id in clouds.yaml"),
		}
	}
	s.projectID, s.userID = project.ID, user.ID
	s.keystone, err = services.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	if err != nil {
		return nil, explain(doing, err)
	}
	for _, service := range []struct {
		name string
		into **gophercloud.ServiceClient
		find func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
	}{
		{"Neutron", &s.neutron, services.NewNetworkV2}, {"Nova", &s.nova, services.NewComputeV2},
		{"Glance", &s.glance, services.NewImageV2},
	} {
		where := cloud.Endpoints()
		*service.into, err = service.find(provider, where)
		if errors.As(err, new(*gophercloud.ErrEndpointNotFound)) {
			return nil, &platform.Error{Reason: v1beta1.ReasonInvalidCredentials,
				Err: fmt.Errorf("the catalog has no %s endpoint of %s in the region %q\n"+
					"  correct region_name or interface in clouds.yaml", where.Availability, service.name, where.Region)}
		}
		if err != nil {
			return nil, explain("finding "+service.name, err)
		}
	}
	s.nova.Microversion = microversion
	s.region = cmp.Or(cloud.Endpoints().Region, regionOf(s.catalog, s.nova.Endpoint))
	return s, nil
}

func regionOf(catalog *tokens.ServiceCatalog, address string) string {
	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if gophercloud.NormalizeURL(endpoint.URL) == address {
				return cmp.Or(endpoint.RegionID, endpoint.Region)
			}
		}
	}
	return ""
}

// transport gives each request a deadline.
type transport struct{ http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	limit := 2 * time.Minute
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case r.Header.Get("Content-Type") == "application/octet-stream":
		limit = uploadLimit
	case r.Method == http.MethodPost && !isSignIn(r.URL.Path):
		// The cloud would finish it anyway, perhaps after the sweep that was to remove what it makes.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	response, err := t.RoundTripper.RoundTrip(r.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = closing{response.Body, cancel}
	return response, nil
}

func isSignIn(address string) bool { return strings.HasSuffix(address, "/auth/tokens") }

type closing struct {
	io.ReadCloser
	after func()
}

func (c closing) Close() error {
	defer c.after()
	return c.ReadCloser.Close()
}

// retry repeats a request that was turned away. One that creates may have been carried out in spite of
// any answer but 429, so it is left to the hook's next run, which finds before it creates.
func retry(ctx context.Context, method, address string, options *gophercloud.RequestOpts, err error, failures uint) error {
	answer, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	away := answer.Actual >= http.StatusBadGateway && answer.Actual <= http.StatusGatewayTimeout
	if failures > 3 || options.RawBody != nil ||
		answer.Actual != http.StatusTooManyRequests && (!away || method == http.MethodPost && !isSignIn(address)) {
		return err
	}
	pause := 100 * time.Millisecond << failures
	if seconds, err := strconv.Atoi(answer.ResponseHeader.Get("Retry-After")); err == nil {
		pause = time.Duration(min(seconds, 60)) * time.Second
	}
	return sleep(ctx, pause)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// all reads every page of a list.
func all[T any](
	ctx context.Context, what string, pager pagination.Pager, extract func(pagination.Page) ([]T, error),
) (items []T, err error) {
	err = pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		more, err := extract(page)
		items = append(items, more...)
		return true, err
	})
	return items, explain("listing "+what, err)
}
