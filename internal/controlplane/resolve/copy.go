package resolve

import (
	"bytes"
	"encoding/pem"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// IsCopy reports whether a backup is another cluster's, so that this one takes its data and none of its identity.
// A cluster that has no clusterID yet takes the backup's.
func IsCopy(hc *v1beta1.HostedCluster, from *backup.Contents) bool {
	if hc.Name != from.Summary.Cluster || hc.Namespace != from.Summary.Namespace {
		return true
	}
	return hc.Spec.ClusterID != "" && hc.Spec.ClusterID != from.Cluster.Spec.ClusterID
}

// DescribeSource says whose a backup is, to the owner of another cluster.
func DescribeSource(hc *v1beta1.HostedCluster, from *backup.Contents) string {
	if hc.Name == from.Summary.Cluster && hc.Namespace == from.Summary.Namespace {
		return "another cluster named " + from.Summary.Source() + ", with the clusterID " + from.Cluster.Spec.ClusterID
	}
	return "the cluster " + from.Summary.Source()
}

// CheckCopy lists what a copy's spec shares with the original, and must not.
func CheckCopy(hc *v1beta1.HostedCluster, in Inputs, from *backup.Contents) (found problem.List) {
	// A cluster whose data is only replaced keeps the clusterID and the backups that it had.
	was, isNew := &from.Cluster.Spec, !hc.Status.Hangar.Initialized
	if isNew && hc.Spec.ClusterID == was.ClusterID {
		found.Add("spec.clusterID", "it is that of "+from.Summary.Source()+", and a copy needs its own", "create the cluster without this field")
	}
	if own, theirs := hc.Spec.Hangar.Backup, was.Hangar.Backup; isNew && own != nil && theirs != nil && own.To == theirs.To {
		found.Add("spec.hangar.backup.to", "the backups of "+from.Summary.Source()+" go there", "give the copy a place of its own, such as "+own.To+hc.Name+"/")
	}
	theirs := tokenKeys(from)
	if slices.ContainsFunc(publicKeys(in.SigningKey, in.OldSigningKey), func(key string) bool { return slices.Contains(theirs, key) }) {
		found.Add("spec.serviceAccountSigningKey", "it is the key of "+from.Summary.Source()+", whose tokens would work in the copy", "name another key, or none")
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
		if block, rest = pem.Decode(rest); block == nil {
			return keys
		}
		keys = append(keys, string(block.Bytes))
	}
}
