package plan

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func kmsSocket(key pki.EncryptionKey) string { return workload.Scratch("kms-" + key.Name + ".sock") }

func kmsProvider(key pki.EncryptionKey) apiserverv1.ProviderConfiguration {
	return apiserverv1.ProviderConfiguration{KMS: &apiserverv1.KMSConfiguration{
		APIVersion: "v2",
		Name:       key.Name,
		// The API server takes only an absolute path.
		Endpoint: "unix:///proc/self/cwd/" + kmsSocket(key),
		Timeout:  &metav1.Duration{Duration: 15 * time.Second},
	}}
}

// kmsPlugins run beside the API server, one for each key of the keyring that a KMS holds.
func kmsPlugins() Component {
	return Component{
		Runs:         func(c Cluster) bool { return pki.UsesKMS(c.PKI.Keyring) },
		sidecar:      true,
		Needs:        func(*v1beta1.HostedControlPlaneSpec) workload.Needs { return workload.Needs{} },
		Certificates: func(Cluster) []pki.Request { return nil },
		Workload:     kmsWorkload,
	}
}

func kmsWorkload(c Cluster) (workload.Workload, error) {
	w, pinned := workload.Workload{Name: v1beta1.KMSPlugin}, c.Spec.Hangar.KMSPlugin
	if pinned == nil {
		return w, errors.New("the Secrets are under a key of a KMS\n  name that in spec.secretEncryption")
	}
	// The token is signed here, since an API server that waits for its KMS could be kept from issuing one.
	token := workload.Scratch("kms-token")
	signer := workload.Process{
		Name:      "kms-token",
		Program:   pinned.Hangar,
		Command:   []string{"internal", "sign-token", token, workload.File("service-account.key"), "kms-provider"},
		Flags:     workload.Flags{"issuer": c.issuers()[0]},
		StopGrace: time.Second,
	}
	first := signer
	first.Name = "kms-first-token"
	first.Flags = workload.Flags{"issuer": c.issuers()[0], "once": workload.Bool(true)}
	w.Before = []workload.Process{first}
	w.Processes = []workload.Process{signer}

	wanted, name := clusterspec.KMSKey(&c.Spec.ClusterSettings), v1beta1.KMSPlugin
	for i, key := range c.PKI.Keyring {
		kms := key.KMS
		if kms.ARN == "" {
			continue
		}
		if kms.ARN == wanted.ARN {
			kms = wanted // its role may have changed
		}
		env := clusterspec.AWSEnvironment(&c.Spec.Platform, kms.Region, kms.Role)
		env[clusterspec.AWSTokenVariable] = token
		w.Processes = append(w.Processes, workload.Process{
			Name:    name,
			Program: pinned.Program,
			Env:     env,
			// The API server watches its health.
			Flags:     workload.Flags{"key": kms.ARN, "region": kms.Region, "listen": kmsSocket(key), "health-port": nowhere.String()},
			StopGrace: 5 * time.Second,
		})
		name = fmt.Sprint(v1beta1.KMSPlugin, "-", i+2)
	}
	return w, nil
}
