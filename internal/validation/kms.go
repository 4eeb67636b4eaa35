package validation

import (
	"regexp"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func validateKMS(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	e := spec.SecretEncryption
	if e == nil || e.Type != v1beta1.EncryptionKMS {
		return
	}
	if e.KMS == nil || e.KMS.Provider != string(v1beta1.AWSPlatform) {
		found.Add("spec.secretEncryption.kms.provider", "Hangar supports no KMS but that of AWS", "set it to AWS, or use type aescbc")
		return
	}
	const field = "spec.secretEncryption.kms.aws."
	key := clusterspec.KMSKey(&spec.ClusterSettings)
	if !regexp.MustCompile(`^arn:[a-z-]+:kms:[a-z0-9-]+:\d+:key/[\w-]+$`).MatchString(key.ARN) {
		// What an alias stands for can change without anything being encrypted anew.
		found.Add(field+"activeKey.arn", "it is not the ARN of a key", "write it as arn:aws:kms:REGION:ACCOUNT:key/ID, and not as an alias")
	}
	if !regexp.MustCompile(`^arn:[a-z-]+:iam::\d+:role/\S+$`).MatchString(key.Role) {
		found.Add(field+"auth.awsKms", "it is not the ARN of a role", "write it as arn:aws:iam::ACCOUNT:role/NAME")
	}
	if key.Region == "" {
		found.Add(field+"region", "it is not set", "name the key's region")
	}
}
