package components

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestCloudCredentialsEnterAClusterOnlyOnRequest(t *testing.T) {
	const controller = "cloudControllerManager: {release: a, program: {name: a}}"
	for name, tc := range map[string]struct {
		hangar, had               string
		told, storage, credential bool
	}{
		"by default it has no storage":            {hangar: controller, told: true},
		"storage brings the credentials":          {hangar: controller + ", capabilities: {enabled: [Storage]}", told: true, storage: true, credential: true},
		"one that has had storage stays as it is": {hangar: controller, had: "Storage", storage: true},
		"without a controller it is not told":     {hangar: "cloudController: Disabled, capabilities: {enabled: [Storage]}", storage: true},
	} {
		t.Run(name, func(t *testing.T) {
			hcp := &v1beta1.HostedControlPlane{}
			Check(t, yaml.UnmarshalStrict([]byte("platform: {type: OpenStack, openstack: {identityRef: {name: a, cloudName: mine}}}\n"+
				"hangar: {release: {capabilities: [Storage]}, "+tc.hangar+"}"), &hcp.Spec))
			hcp.Status.Hangar.Payload.EnabledCapabilities = []string{tc.had}
			DefaultCapabilities(&hcp.Spec)
			c := cluster{plan.Cluster{Spec: &hcp.Spec, Release: hcp.Spec.Hangar.Release, Disabled: clusterspec.DisabledCapabilities(hcp)}}
			c.Inputs.Cloud = map[string][]byte{"clouds.yaml": []byte("clouds: {mine: {auth_type: v3applicationcredential, " +
				"auth: {auth_url: 'https://cloud.invalid/v3', application_credential_id: a, application_credential_secret: b}}}")}
			credential := strings.Contains(string(Must(json.Marshal(c.cloudObjects()))(t)), "clouds.yaml")
			got := []bool{c.tellsOpenStack(), c.HasCapability("Storage"), credential}
			if want := []bool{tc.told, tc.storage, tc.credential}; !slices.Equal(got, want) {
				t.Errorf("told, storage and credential are %v, want %v", got, want)
			}
		})
	}
}
