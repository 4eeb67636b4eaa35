package plan

import (
	"encoding/base64"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func (c Cluster) addEncryption(flags workload.Flags, files workload.Files) error {
	var providers []apiserverv1.ProviderConfiguration
	for _, key := range c.PKI.Keyring {
		if key.KMS.ARN != "" {
			providers = append(providers, kmsProvider(key))
		}
	}
	// The first provider encrypts.
	if c.PKI.Keyring[0].KMS.ARN != "" {
		return encrypt(flags, files, "secrets", append(providers, c.localProvider()))
	}
	return encrypt(flags, files, "secrets", slices.Insert(providers, 0, c.localProvider()))
}

// Encrypt has a server that has no KMS plugin write a resource with the keyring's first key, and read it with any.
func (c Cluster) Encrypt(flags workload.Flags, files workload.Files, resource string) error {
	return encrypt(flags, files, resource, []apiserverv1.ProviderConfiguration{c.localProvider()})
}

func (c Cluster) localProvider() apiserverv1.ProviderConfiguration {
	var keys []apiserverv1.Key
	ring := slices.Clone(c.PKI.Keyring)
	if managed := c.Spec.Etcd.Managed; managed != nil && len(managed.Storage.RestoreSnapshotURL) > 0 {
		// The snapshot may be of a cluster that HyperShift ran with the same keys.
		for _, key := range c.PKI.Keyring {
			ring = append(ring, pki.HyperShiftKey(key.Secret))
		}
	}
	for _, key := range ring {
		keys = append(keys, apiserverv1.Key{Name: key.Name, Secret: base64.StdEncoding.EncodeToString(key.Secret)})
	}
	return apiserverv1.ProviderConfiguration{AESCBC: &apiserverv1.AESConfiguration{Keys: keys}}
}

func encrypt(flags workload.Flags, files workload.Files, resource string, providers []apiserverv1.ProviderConfiguration) error {
	config, err := yaml.Marshal(apiserverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{{
			Resources: []string{resource},
			Providers: append(providers, apiserverv1.ProviderConfiguration{Identity: &apiserverv1.IdentityConfiguration{}}),
		}},
	})
	files["encryption.yaml"] = workload.Static(config)
	flags["encryption-provider-config"] = workload.File("encryption.yaml")
	return err
}
