package references

import (
	"bytes"
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
	"github.com/hangar-project/hangar/internal/release/registry"
)

type data = map[string][]byte

// collector collects those of one spec.
type collector []Reference

func (refs *collector) add(
	field, kind string, ref *corev1.LocalObjectReference, take func(entries, *Inputs) error, give func(*Inputs) data,
) {
	if ref != nil {
		*refs = append(*refs, Reference{Field: "spec." + field, Kind: kind, Name: ref.Name, take: take, Give: give})
	}
}

// addOne is for an object of which one key is needed.
func (refs *collector) addOne(
	field, kind string, ref *corev1.LocalObjectReference, key string, check func([]byte) error,
	at func(*Inputs) *[]byte,
) {
	refs.add(field, kind, ref, func(e entries, in *Inputs) error { return e.copy(key, at(in), check) },
		func(in *Inputs) data { return data{key: *at(in)} })
}

func ifNamed(ref *corev1.LocalObjectReference) *corev1.LocalObjectReference {
	if ref == nil || ref.Name == "" {
		return nil
	}
	return ref
}

// Of lists the objects that a spec names, and that its control plane keeps copies of.
func Of(spec *v1beta1.HostedClusterSpec) []Reference {
	oauth, _ := signin.Parse(oauthSpec(&spec.ClusterSettings))
	return append(inputReferences(spec), signInReferences(oauth)...)
}

func inputReferences(spec *v1beta1.HostedClusterSpec) (refs collector) {
	refs.addOne("pullSecret", Secret, ifNamed(&spec.PullSecret), corev1.DockerConfigJsonKey,
		func(text []byte) error {
			_, err := registry.ParseCredentials(text)
			return err
		},
		func(in *Inputs) *[]byte { return &in.PullSecret })
	refs.addOne("sshKey", Secret, ifNamed(&spec.SSHKey), v1beta1.SSHKeyKey, CheckSSHKey,
		func(in *Inputs) *[]byte { return &in.SSHKey })
	refs.addOne("configuration.proxy.trustedCA", ConfigMap, ifNamed(new(spec.Proxy().TrustedCA)), v1beta1.CABundleKey,
		pki.CheckCertificates, func(in *Inputs) *[]byte { return &in.ProxyCA })
	refs.addOne("additionalTrustBundle", ConfigMap, ifNamed(spec.AdditionalTrustBundle), v1beta1.CABundleKey,
		pki.CheckCertificates, func(in *Inputs) *[]byte { return &in.TrustBundle })
	refs.addOne("auditWebhook", Secret, ifNamed(spec.AuditWebhook), v1beta1.AuditWebhookKey, checkKubeconfig,
		func(in *Inputs) *[]byte { return &in.AuditWebhook })
	refs.addKeys(spec)
	refs.addServing(spec)
	refs.addComponentFiles(&spec.Hangar)
	refs.addCloud(spec)
	refs.addOpenShift(spec)
	if u := spec.Etcd.Unmanaged; u != nil {
		refs.add("etcd.unmanaged.tls.clientSecret", Secret, &u.TLS.ClientSecret, func(e entries, in *Inputs) (err error) {
			if in.EtcdClient, err = e.pair(v1beta1.EtcdCertKey, v1beta1.EtcdKeyKey); err != nil {
				return err
			}
			return e.copy(v1beta1.EtcdCAKey, &in.EtcdCA, pki.CheckCertificates)
		}, func(in *Inputs) data {
			return data{
				v1beta1.EtcdCertKey: pairCert(in.EtcdClient),
				v1beta1.EtcdKeyKey:  in.EtcdClient.Key,
				v1beta1.EtcdCAKey:   in.EtcdCA,
			}
		})
	}
	if policy := spec.Hangar.Backup; policy != nil {
		refs.add("hangar.backup.credentials", Secret, policy.Credentials, func(e entries, in *Inputs) error {
			in.BackupAccess = backup.Access(e)
			return in.BackupAccess.Check()
		}, func(in *Inputs) data { return in.BackupAccess })
	}
	return refs
}

func (refs *collector) addCloud(spec *v1beta1.HostedClusterSpec) {
	if own := spec.Platform.OpenStack; own != nil && spec.Platform.Type == v1beta1.OpenStackPlatform {
		refs.add("platform.openstack.identityRef", Secret, &corev1.LocalObjectReference{Name: own.IdentityRef.Name},
			func(e entries, in *Inputs) error {
				_, err := clouds.Files(e).Cloud(own.IdentityRef.CloudName)
				if err == nil {
					in.Cloud = clouds.Files(e)
				}
				return err
			}, func(in *Inputs) data { return in.Cloud })
	}
	if own := clusterspec.KubeVirtCredentialsOf(&spec.Platform); own != nil {
		key := cmp.Or(own.Secret.Key, v1beta1.KubeconfigKey)
		refs.add("platform.kubevirt.credentials.infraKubeConfigSecret", Secret, &corev1.LocalObjectReference{Name: own.Secret.Name},
			func(e entries, in *Inputs) error {
				var kubeconfig []byte
				err := e.copy(key, &kubeconfig, checkKubeconfig)
				if err == nil {
					in.Cloud = data{v1beta1.KubeconfigKey: kubeconfig}
				}
				return err
			}, func(in *Inputs) data { return data{key: in.Cloud[v1beta1.KubeconfigKey]} })
	}
}

func (refs *collector) addKeys(spec *v1beta1.HostedClusterSpec) {
	refs.add("serviceAccountSigningKey", Secret, ifNamed(spec.ServiceAccountSigningKey), func(e entries, in *Inputs) error {
		if _, ok := e[v1beta1.OldSigningKeyKey]; ok {
			if err := e.copy(v1beta1.OldSigningKeyKey, &in.OldSigningKey, checkPublicKey); err != nil {
				return err
			}
		}
		return e.copy(v1beta1.SigningKeyKey, &in.SigningKey, checkPrivateKey)
	}, func(in *Inputs) data {
		given := data{v1beta1.SigningKeyKey: in.SigningKey}
		if in.OldSigningKey != nil {
			given[v1beta1.OldSigningKeyKey] = in.OldSigningKey
		}
		return given
	})
	if enc := spec.SecretEncryption; enc != nil && enc.Type == v1beta1.EncryptionAESCBC && enc.AESCBC != nil {
		refs.addOne("secretEncryption.aescbc.activeKey", Secret, &enc.AESCBC.ActiveKey, v1beta1.EncryptionKeyKey,
			checkAESKey, func(in *Inputs) *[]byte { return &in.EncryptionKey })
		refs.addOne("secretEncryption.aescbc.backupKey", Secret, ifNamed(enc.AESCBC.BackupKey), v1beta1.EncryptionKeyKey,
			checkAESKey, func(in *Inputs) *[]byte { return &in.BackupKey })
	}
}

func (refs *collector) addServing(spec *v1beta1.HostedClusterSpec) {
	api := spec.APIServer()
	refs.addOne("configuration.apiServer.clientCA", ConfigMap, ifNamed(&api.ClientCA), v1beta1.CABundleKey,
		pki.CheckCertificates, func(in *Inputs) *[]byte { return &in.ClientCA })
	for i, c := range api.ServingCerts.NamedCertificates {
		refs.addNamedCertificate(i, c)
	}
	for i, p := range spec.OIDCProviders() {
		field := fmt.Sprintf("configuration.authentication.oidcProviders[%d].issuer.issuerCertificateAuthority", i)
		refs.add(field, ConfigMap, ifNamed(&p.Issuer.CertificateAuthority), func(e entries, in *Inputs) error {
			if in.IssuerCAs == nil {
				in.IssuerCAs = data{}
			}
			in.IssuerCAs[p.Name] = e[v1beta1.CABundleKey]
			return e.copy(v1beta1.CABundleKey, new([]byte), pki.CheckCertificates)
		}, func(in *Inputs) data { return data{v1beta1.CABundleKey: in.IssuerCAs[p.Name]} })
	}
}

// pairCert is a certificate as it was before entries.pair read it.
func pairCert(p pki.Pair) []byte { return bytes.TrimSuffix(p.Cert, []byte("\n")) }
