package validation

import (
	"fmt"
	"net/url"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// validateEgress holds a spec's ranges to what the installation allows.
func validateEgress(spec *v1beta1.HostedClusterSpec, env Environment) (found problem.List) {
	if env.EgressUnknown {
		return nil
	}
	allowed := env.AllowedEgress
	fix := "remove it, or have the installation's administrator add it to --allowed-egress-cidrs"
	if len(allowed) > 0 {
		fix += ", which has " + cidrs.Join(allowed)
	}
	for i, wanted := range clusterspec.EgressRanges(&spec.Hangar) {
		if !cidrs.Covers(allowed, wanted) {
			field := fmt.Sprintf("spec.hangar.egress.allowedCIDRs[%d]", i)
			found.Add(field, fmt.Sprintf("this management side does not let control planes call %s", wanted), fix)
		}
	}
	return found
}

// validateProxy quotes no value, since a proxy's URL may hold a password.
func validateProxy(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	check := func(field, text string) {
		if text == "" {
			return
		}
		if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			found.Add("spec.configuration.proxy."+field, "not an http or https URL",
				"write it as in http://proxy.example.com:3128")
		}
	}
	check("httpProxy", spec.Proxy().HTTPProxy)
	check("httpsProxy", spec.Proxy().HTTPSProxy)
}
