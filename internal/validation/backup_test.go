package validation_test

import (
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestFaultsInBackupsAndSignInNameTheirField(t *testing.T) {
	const oidc = "configuration: {authentication: {type: OIDC, oidcProviders: [{name: a, issuer: {audiences: [a], issuerURL: "
	for spec, want := range map[string]string{
		"hangar: {backup: {to: 'backups/'}}":                                                 "spec.hangar.backup.to: \"backups/\" is not a place",
		"hangar: {backup: {to: '/backups/'}}":                                                "a path is of no use to an operator that runs in a pod",
		"hangar: {backup: {to: 's3://bucket/one'}}":                                          "has to hold many",
		"hangar: {backup: {to: 'https://a.invalid/'}}":                                       "can only be read",
		"hangar: {backup: {to: 's3://bucket/', schedule: '* * *'}}":                          "spec.hangar.backup.schedule",
		"hangar: {backup: {to: 's3://bucket/', schedule: '0 0 30 2 *'}}":                     "no day has that date",
		"hangar: {backup: {to: 's3://bucket/', schedule: 'TZ=UTC'}}":                         "takes no time zone",
		"hangar: {backup: {to: 's3://bucket/', ageRecipients: [hush]}}":                      "ageRecipients: not a public key of age",
		"hangar: {restoreFrom: {url: 'http://a.invalid/b?key=hush'}}":                        "spec.hangar.restoreFrom.url",
		"hangar: {restoreFrom: {url: 's3://bucket/a'}}, etcd: {unmanaged: {}}":               "an etcd that Hangar does not run",
		"etcd: {managed: {storage: {restoreSnapshotURL: ['s3://a']}}}":                       "restoreSnapshotURL[0]: it does not begin with the name of a bucket",
		"configuration: {authentication: {type: OIDC}}":                                      "authentication.type",
		oidc + "'http://a.invalid'}}]}}":                                                     "oidcProviders[0].issuer.issuerURL",
		oidc + "'https://a.invalid'}, claimMappings: {username: {prefixPolicy: Prefix}}}]}}": "prefixPolicy: Prefix and prefix go together",
	} {
		hc := cluster(t, spec)
		err := validate(hc).Invalid.Err()
		if ErrorContains(t, err, want); strings.Contains(err.Error(), "hush") {
			t.Errorf("the error quotes a secret: %v", err)
		}
	}
}

func TestABackupHasToSuitItsCluster(t *testing.T) {
	const ranges = "networking: {serviceNetwork: [{cidr: 10.0.0.0/16}]}"
	from := &backup.Contents{Summary: backup.Summary{KubernetesVersion: "1.33.4"}, Cluster: *cluster(t, ranges)}
	for version, suits := range map[string]bool{"1.32.9": false, "1.33.0": true, "1.34.3": true, "1.35.0": false} {
		if found := validation.Restore(&from.Cluster, version, from); (len(found) == 0) != suits {
			t.Errorf("%s: %v", version, found)
		}
	}
	ErrorContains(t, validation.Restore(cluster(t, strings.Replace(ranges, "10.0", "10.1", 1)), "1.33.4", from).Err(), "spec.networking.serviceNetwork", "10.0.0.0/16")
}
