package cli

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// readFiles turns the files that the flags name into objects that go when the cluster does.
func (f *clusterFlags) readFiles(o *clusterObjects) error {
	if f.sshKey != "" && f.generateSSH {
		return misuse("give --ssh-key or --generate-ssh, not both")
	}
	spec := &o.cluster.Spec
	named := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: f.namespace,
			Name:      f.name + "-" + suffix,
			Labels:    map[string]string{v1beta1.DeleteWithClusterLabel: "true"},
		}
	}
	addSecret := func(suffix string, data map[string][]byte) corev1.LocalObjectReference {
		o.inputs = append(o.inputs, &corev1.Secret{ObjectMeta: named(suffix), Data: data})
		return corev1.LocalObjectReference{Name: named(suffix).Name}
	}
	if err := f.platform.setCluster(spec, addSecret); err != nil {
		return err
	}
	if f.generateSSH {
		pair, err := newSSHKey()
		if err != nil {
			return err
		}
		spec.SSHKey = addSecret("ssh-key", pair)
	}
	return errors.Join(
		withFile("--pull-secret", f.pullSecret, func(data []byte) error {
			spec.PullSecret = addSecret("pull-secret", map[string][]byte{corev1.DockerConfigJsonKey: data})
			_, err := registry.ParseCredentials(data)
			return err
		}),
		withFile("--ssh-key", f.sshKey, func(data []byte) error {
			spec.SSHKey = addSecret("ssh-key", map[string][]byte{v1beta1.SSHKeyKey: data})
			return references.CheckSSHKey(data)
		}),
		withFile("--additional-trust-bundle", f.trustBundle, func(data []byte) error {
			bundle := &corev1.ConfigMap{
				ObjectMeta: named("user-ca-bundle"), Data: map[string]string{v1beta1.CABundleKey: string(data)},
			}
			o.inputs = append(o.inputs, bundle)
			spec.AdditionalTrustBundle = &corev1.LocalObjectReference{Name: bundle.Name}
			return pki.CheckCertificates(data)
		}),
		withFile("--image-content-sources", f.imageContentSources, func(data []byte) error {
			sources, err := parseContentSources(data)
			spec.ImageContentSources = sources
			return err
		}),
	)
}

// parseContentSources takes hcp's bare list, or the mirror sets that `release mirror` and oc print.
func parseContentSources(data []byte) (sources []v1beta1.ImageContentSource, err error) {
	documents, problems := userfile.Documents("", data)
	for _, d := range documents {
		if d.Kind == "" {
			var more []v1beta1.ImageContentSource
			problems = append(problems, d.Decode(&more)...)
			sources = append(sources, more...)
			continue
		}
		rules, wrong := mirrorset.Rules(d)
		problems = append(problems, wrong...)
		for _, rule := range rules {
			if rule.ByTag || rule.NeverContactSource {
				return nil, errors.New("imageContentSources can neither mirror tags nor block a source\n" +
					"  give this file to `hangar up --idms-file`")
			}
			sources = append(sources, v1beta1.ImageContentSource{Source: rule.Source, Mirrors: rule.Mirrors})
		}
	}
	if len(problems) == 0 && len(sources) == 0 {
		return nil, errors.New("it lists no source")
	}
	return sources, problems.Err()
}

// withFile reads the file that a flag names, if it names one, and says in any error which that was.
func withFile(flag, path string, use func(data []byte) error) error {
	if path == "" {
		return nil
	}
	data, err := userfile.Read(path)
	if err == nil {
		err = use(data)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", flag, path, err)
	}
	return nil
}

func newSSHKey() (map[string][]byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	authorized, publicErr := ssh.NewPublicKey(public)
	block, privateErr := ssh.MarshalPrivateKey(private, "")
	if err := errors.Join(publicErr, privateErr); err != nil {
		return nil, err
	}
	return map[string][]byte{v1beta1.SSHKeyKey: ssh.MarshalAuthorizedKey(authorized), "id_rsa": pem.EncodeToMemory(block)}, nil
}
