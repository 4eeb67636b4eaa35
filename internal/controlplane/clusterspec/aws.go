package clusterspec

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// KMSKey is the key that a spec wants its Secrets under, or the zero value.
func KMSKey(spec *v1beta1.ClusterSettings) pki.KMSKey {
	e := spec.SecretEncryption
	if e == nil || e.Type != v1beta1.EncryptionKMS || e.KMS == nil || e.KMS.AWS == nil {
		return pki.KMSKey{}
	}
	return pki.KMSKey{ARN: e.KMS.AWS.ActiveKey.ARN, Region: e.KMS.AWS.Region, Role: e.KMS.AWS.Auth.RoleARN}
}

// AWSTokenVariable names the file with the token that AWS's SDK trades for a role.
const AWSTokenVariable = "AWS_WEB_IDENTITY_TOKEN_FILE"

// AWSEnvironment has a program call AWS in one role, and with no other credential.
func AWSEnvironment(platform *v1beta1.PlatformSpec, region, role string) map[string]string {
	env := map[string]string{
		"AWS_REGION":   region,
		"AWS_ROLE_ARN": role,
		// The management side's own machine may have a role too.
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_CONFIG_FILE":             os.DevNull,
	}
	var own struct {
		Endpoints []struct{ Name, URL string } `json:"serviceEndpoints"`
	}
	if platform.AWS != nil {
		_ = json.Unmarshal(platform.AWS.Raw, &own) // the platform validates its block
	}
	for _, service := range own.Endpoints {
		if name := strings.ToUpper(service.Name); name == "STS" || name == "KMS" {
			env["AWS_ENDPOINT_URL_"+name] = service.URL
		}
	}
	return env
}
