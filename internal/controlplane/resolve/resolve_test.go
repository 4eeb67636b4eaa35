package resolve_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestDomain(t *testing.T) {
	for _, tc := range []struct{ dns, management, want string }{
		{"{}", "", ""},
		{"{}", "hub.example", "demo.hub.example"},
		{"{baseDomain: own.example}", "hub.example", "demo.own.example"},
		{"{baseDomain: own.example, baseDomainPrefix: ''}", "", "own.example"},
		{"{baseDomainPrefix: eu}", "hub.example", "eu.demo.hub.example"},
	} {
		hc := &v1beta1.HostedCluster{}
		hc.Name = "demo"
		Check(t, yaml.UnmarshalStrict([]byte(tc.dns), &hc.Spec.DNS))
		if got := resolve.Domain(hc, tc.management); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
