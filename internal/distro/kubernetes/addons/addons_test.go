package addons_test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release/manifests"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestEachManifestBelongsToOneAddOn(t *testing.T) {
	all := Must(manifests.Files(addons.Files()).Parse())(t)
	if known := all.Known(); !slices.Equal(known, addons.Capabilities()) {
		t.Errorf("the manifests name %v", known)
	}
	selector := manifests.Selector{Profile: manifests.HostedProfile, Capabilities: addons.Capabilities()}
	for _, m := range all {
		if why := selector.Why(m); why != "" || len(m.Capabilities()) != 1 {
			t.Errorf("%s has the capabilities %v, and is left out because %q", m.ID(), m.Capabilities(), why)
		}
	}
}

func TestOpenShiftsAgentCountsNoLeases(t *testing.T) {
	agent := addons.TunnelAgent("example.invalid/agent", "proxy-agent")[1].(*appsv1.DaemonSet)
	container := agent.Spec.Template.Spec.Containers[0]
	if args := strings.Join(container.Args, " "); container.Image != "example.invalid/agent" || strings.Contains(args, "-count") {
		t.Errorf("it runs %s with %s", container.Image, args)
	}
}
