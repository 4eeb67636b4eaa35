package hostedcluster_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

// verdict creates an object and, if updated is not empty, replaces it. It returns the API server's objection.
func verdict(t *testing.T, api client.Client, name, initial, updated string) error {
	t.Helper()
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		Check(t, yaml.Unmarshal([]byte(text), object))
		object.SetNamespace("default")
		object.SetName(name)
		return object
	}
	object, strict := parse(initial), client.FieldValidation("Strict")
	if updated == "" {
		return api.Create(t.Context(), object, client.DryRunAll, strict)
	}
	Check(t, api.Create(t.Context(), object, strict))
	changed := parse(updated)
	changed.SetResourceVersion(object.GetResourceVersion())
	return api.Update(t.Context(), changed, strict)
}

func requireVerdict(t *testing.T, err error, accepted bool) {
	t.Helper()
	if accepted && err != nil || !accepted && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		t.Errorf("want accepted=%t, got %v", accepted, err)
	}
}

func TestSchemaVerdicts(t *testing.T) {
	// The cases name real hosts, and the operator would fill in IDs, so it must not see them.
	api, count := controllertest.New(t, controllertest.Stopped).Client, 0
	submit := func(t *testing.T, initial, updated string) error {
		count++
		return verdict(t, api, fmt.Sprint("case-", count), initial, updated)
	}

	t.Run("HyperShift's own cases", func(t *testing.T) {
		for _, path := range Data(t, "hostedclusters/validation-cases/*.yaml") {
			var table struct {
				Tests map[string][]struct{ Name, Initial, Updated, ExpectedError string }
			}
			Check(t, yaml.Unmarshal(Must(os.ReadFile(path))(t), &table))
			if len(table.Tests) == 0 {
				t.Fatalf("%s has no cases", path)
			}
			for _, cases := range table.Tests {
				for _, tc := range cases {
					// In Hangar a running cluster's address can change.
					differs := tc.Name == "When services publishing strategy type is changed it should fail"
					accepted := tc.ExpectedError == "" || differs
					t.Run(tc.Name, func(t *testing.T) { requireVerdict(t, submit(t, tc.Initial, tc.Updated), accepted) })
				}
			}
		}
	})

	object := func(kind, base, spec string) string {
		return fmt.Sprintf("{apiVersion: hypershift.openshift.io/v1beta1, kind: %s, spec: {%s, %s}}", kind, base, spec)
	}
	run := func(kind, base string, cases []schemaCase) {
		for _, tc := range cases {
			t.Run(kind+"/"+tc.name, func(t *testing.T) {
				initial, updated, isUpdate := strings.Cut(tc.spec, " THEN ")
				if isUpdate {
					updated = object(kind, base, updated)
				}
				requireVerdict(t, submit(t, object(kind, base, initial), updated), tc.accepted)
			})
		}
	}
	const volume = "etcd: {managementType: Managed, managed: {storage: {type: PersistentVolume, %s}}}"
	run("HostedCluster", "release: {image: 'builtin:1.34.3'}", []schemaCase{
		// These are the differences that docs/hypershift.md lists.
		{"needs no pull secret, services or platform", "", true},
		{"may publish only the API server", "services: [{service: APIServer, servicePublishingStrategy: {type: Route}}]", true},
		{"may become HighlyAvailable", "controllerAvailabilityPolicy: SingleReplica THEN controllerAvailabilityPolicy: HighlyAvailable", true},
		{"may have an empty base domain", "dns: {baseDomain: ''}", true},
		{"may have overlapping ranges, which a condition reports", "networking: {serviceNetwork: [{cidr: 10.132.0.0/16}]}", true},
		{"may have any content in a block that is ignored", "configuration: {oauth: {anything: 1}}", true},

		{"a typo is an error", "pullSekret: {name: a}", false},
		{"a range must be one", "networking: {clusterNetwork: [{cidr: 10.0.0.0}]}", false},
		{"allocating needs networkType Other", "networking: {allocateNodeCIDRs: Enabled}", false},
		{"a pause must be a real time", "pausedUntil: '2030-13-45T00:00:00Z'", false},
		{"a snapshot comes over https or s3", fmt.Sprintf(volume, "restoreSnapshotURL: ['http://a.invalid']"), false},
		{"networkType may change", "networking: {networkType: Calico} THEN networking: {networkType: Other}", true},
		{"allowed ranges may be added", "fips: false THEN networking: {apiServer: {allowedCIDRBlocks: [10.0.0.0/8]}}", true},
		{"the platform is fixed", "platform: {type: None} THEN platform: {type: AWS}", false},
		{"clusterNetwork is fixed", "fips: false THEN networking: {clusterNetwork: [{cidr: 10.0.0.0/16}]}", false},
		{"serviceNetwork is fixed", "networking: {serviceNetwork: [{cidr: 10.0.0.0/16}]} THEN fips: false", false},
		{"machineNetwork is fixed", "networking: {machineNetwork: [{cidr: 10.0.0.0/16}]} THEN fips: false", false},
		{"the API's port is fixed", "networking: {apiServer: {port: 443}} THEN networking: {apiServer: {port: 444}}", false},
		{"the advertised address is fixed", "networking: {apiServer: {advertiseAddress: 10.0.0.1}} THEN fips: false", false},
		{"the base domain is fixed", "dns: {baseDomain: a.invalid} THEN dns: {baseDomain: b.invalid}", false},
		{"the issuer is fixed", "fips: false THEN issuerURL: 'https://a.invalid'", false},
		{"fips is fixed", "fips: true THEN channel: a", false},
		{"catalog placement is fixed", "fips: false THEN olmCatalogPlacement: guest", false},
		{"services can be changed", "fips: false THEN services: [{service: APIServer, servicePublishingStrategy: {type: Route}}]", true},
		{"encryption cannot be removed", "secretEncryption: {type: aescbc} THEN fips: false", false},
		{"etcd's size is fixed", "fips: false THEN " + fmt.Sprintf(volume, "persistentVolume: {size: 9Gi}"), false},
		{"etcd's class is fixed", "fips: false THEN " + fmt.Sprintf(volume, "persistentVolume: {storageClassName: fast}"), false},
		{"a snapshot cannot be named later", "fips: false THEN " + fmt.Sprintf(volume, "restoreSnapshotURL: ['s3://a']"), false},
	})
	run("NodePool", "release: {image: 'builtin:1.34.3'}, clusterName: a, management: {upgradeType: Replace}", []schemaCase{
		{"may be arm64 on None", "platform: {type: None}, arch: arm64", true},
		{"may not be arm64 on OpenStack", "platform: {type: OpenStack}, arch: arm64", false},
		{"may not be s390x on None", "platform: {type: None}, arch: s390x", false},
		{"has replicas or autoScaling", "platform: {type: None}, replicas: 1, autoScaling: {min: 1, max: 2}", false},
		{"max is at least min", "platform: {type: None}, autoScaling: {min: 3, max: 2}", false},
		{"min is at least 1 on None", "platform: {type: None}, autoScaling: {min: 0, max: 2}", false},
		{"arch is fixed", "platform: {type: None} THEN platform: {type: None}, arch: arm64", false},
		{"the OS cannot go back", "platform: {type: None}, osImageStream: {name: rhel-10} THEN platform: {type: None}, osImageStream: {name: rhel-9}", false},
	})
}

// A schemaCase's spec is flow YAML. " THEN " parts an object from its replacement.
type schemaCase struct {
	name, spec string
	accepted   bool
}
