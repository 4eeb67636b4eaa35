package validation

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Restore lists what keeps a backup's data from running in a cluster, whose release has that version of Kubernetes.
func Restore(hc *v1beta1.HostedCluster, version string, from *backup.Contents) (found problem.List) {
	spec, was := &hc.Spec, &from.Cluster.Spec
	have := kubeversion.Minor(version)
	need := kubeversion.Minor(from.Summary.KubernetesVersion)
	if version != "" && (have < need || have > need+1) {
		found.Add("spec.release.image",
			fmt.Sprintf("the backup is of Kubernetes %s, whose data %s cannot run on", from.Summary.KubernetesVersion, version),
			fmt.Sprintf("use a release of 1.%d or 1.%d, such as %s", need, need+1, was.Release.Image))
	}
	then := clusterspec.ParseNetworks(was.Networking)
	now := clusterspec.ParseNetworks(spec.Networking)
	for _, fixed := range []struct{ field, then, now string }{
		{"spec.networking.serviceNetwork", cidrs.Join(then.Services), cidrs.Join(now.Services)},
		{"spec.networking.clusterNetwork", cidrs.Join(then.Pods), cidrs.Join(now.Pods)},
		{"spec.hangar.capabilities.enabled", clusterspec.SayOVN(&was.Hangar), clusterspec.SayOVN(&spec.Hangar)},
		{"spec.issuerURL", was.IssuerURL, cmp.Or(spec.IssuerURL, was.IssuerURL)},
	} {
		if fixed.then != fixed.now {
			found.Add(fixed.field, fmt.Sprintf("it is %s, and the backup's data is for %s", fixed.now, fixed.then),
				"restore into a cluster that has the backup's; `hangar restore` makes one")
		}
	}
	if was.ServiceAccountSigningKey != nil && spec.ServiceAccountSigningKey == nil && !clusterspec.IsCopy(hc, from) {
		found.Add("spec.serviceAccountSigningKey", "the backup's tokens are signed with a key of your own",
			"name that key; `hangar restore` makes its Secret from the backup")
	}
	return found
}

// Copy lists what a copy's spec shares with the original, and must not.
func Copy(hc *v1beta1.HostedCluster, in references.Inputs, from *backup.Contents) (found problem.List) {
	// A cluster whose data is only replaced keeps the clusterID and the backups that it had.
	was, isNew := &from.Cluster.Spec, !hc.Status.Hangar.Initialized
	if isNew && hc.Spec.ClusterID == was.ClusterID {
		found.Add("spec.clusterID", "it is that of "+from.Summary.Source()+", and a copy needs its own",
			"create the cluster without this field")
	}
	if own, theirs := hc.Spec.Hangar.Backup, was.Hangar.Backup; isNew && own != nil && theirs != nil && own.To == theirs.To {
		found.Add("spec.hangar.backup.to", "the backups of "+from.Summary.Source()+" go there",
			"give the copy a place of its own, such as "+own.To+hc.Name+"/")
	}
	if keys, err := pki.Load(pki.Stored{Roots: from.State.Keys}); err == nil && pki.UsesKMS(keys.Keyring) {
		found.Add("spec.hangar.restoreFrom", "the backup's Secrets are under a key of a KMS, which only "+from.Summary.Source()+" may use",
			"restore it under that name, or take a backup after setting its secretEncryption.type to aescbc")
	} else if !isNew && clusterspec.KMSKey(&hc.Spec.ClusterSettings).ARN != "" {
		found.Add("spec.secretEncryption.type", "another cluster's Secrets are imported without a KMS",
			"set it to aescbc until the restore has finished")
	}
	theirs := tokenKeys(from)
	if slices.ContainsFunc(publicKeys(in.SigningKey,
		in.OldSigningKey), func(key string) bool { return slices.Contains(theirs, key) }) {
		found.Add("spec.serviceAccountSigningKey",
			"it is the key of "+from.Summary.Source()+", whose tokens would work in the copy", "name another key, or none")
	}
	return found
}

// tokenKeys returns the public keys by which a backup's cluster verifies service-account tokens.
func tokenKeys(from *backup.Contents) []string {
	var files [][]byte
	if keys, err := pki.Load(pki.Stored{Roots: from.State.Keys}); err == nil {
		files = append(files, keys.SigningKey, keys.OldTokenKeys)
	}
	for _, secret := range from.Secrets {
		if ref := from.Cluster.Spec.ServiceAccountSigningKey; ref != nil && ref.Name == secret.Name {
			files = append(files, secret.Data[v1beta1.SigningKeyKey], secret.Data[v1beta1.OldSigningKeyKey])
		}
	}
	return publicKeys(files...)
}

// publicKeys returns the public half of each key in some PEM files.
func publicKeys(files ...[]byte) (keys []string) {
	rest, _ := pki.PublicKeys(bytes.Join(files, []byte("\n"))) // it fails if there is none
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return keys
		}
		keys = append(keys, string(block.Bytes))
	}
}
