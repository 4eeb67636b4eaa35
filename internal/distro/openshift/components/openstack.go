package components

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

func asksForStorage(spec *v1beta1.HostedControlPlaneSpec) bool {
	return slices.Contains(spec.Hangar.Capabilities.Enabled, openshift.Storage)
}

// DefaultCapabilities leaves Storage off on OpenStack until the spec asks for it. Its drivers run in the cluster, and
// need the cloud's credentials there.
func DefaultCapabilities(spec *v1beta1.HostedControlPlaneSpec) {
	own := &spec.Hangar
	if spec.Platform.Type == v1beta1.OpenStackPlatform && own.CloudController != v1beta1.CloudControllerDisabled &&
		!asksForStorage(spec) && slices.Contains(own.Release.Capabilities, openshift.Storage) {
		own.Capabilities.Disabled = manifests.Union(own.Capabilities.Disabled, []string{openshift.Storage})
	}
}

// tellsOpenStack is false while nodes would wait for a cloud controller in vain, or an operator for credentials.
func (c cluster) tellsOpenStack() bool {
	needsCredentials := c.hasOVN() ||
		c.HasCapability(openshift.Storage) && slices.Contains(c.Release.Capabilities, openshift.Storage)
	return c.Spec.Platform.Type == v1beta1.OpenStackPlatform && c.Spec.Hangar.CloudControllerManager != nil &&
		(!needsCredentials || asksForStorage(c.Spec))
}

func (c cluster) cloudObjects() []metav1.Object {
	if !c.tellsOpenStack() {
		return nil
	}
	return openshift.CloudObjects(c.Inputs.CloudProvider.CA, c.cloudCredentials())
}

// cloudCredentials are nil unless the spec lets them into the cluster.
func (c cluster) cloudCredentials() map[string][]byte {
	if !asksForStorage(c.Spec) {
		return nil
	}
	return c.Inputs.OpenStackFiles(c.Spec.Platform.OpenStack, openshift.CloudName)
}
