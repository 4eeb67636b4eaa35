package references_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	. "github.com/hangar-project/hangar/test/framework"
)

func cluster(t *testing.T, spec string) *v1beta1.HostedCluster {
	t.Helper()
	hc := &v1beta1.HostedCluster{}
	hc.Namespace, hc.Name, hc.Spec.Platform.Type = "clusters", "demo", v1beta1.NonePlatform
	Check(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &hc.Spec))
	return hc
}

func holding(data map[string][]byte) references.Lookup {
	return func(context.Context, string, string) (map[string][]byte, error) { return data, nil }
}

func TestComponentFiles(t *testing.T) {
	const (
		audit, policy         = "apiServer: {auditPolicy: {name: c}}", "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
		admission, plugins    = "apiServer: {admissionConfig: {name: c}}", "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins: "
		scheduler, scheduling = "scheduler: {config: {name: c}}", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	)
	for name, tc := range map[string]struct{ hangar, file, want string }{
		"a policy":                    {audit, policy + "rules: [{level: Metadata}]", ""},
		"one from Windows":            {audit, "\ufeff---\r\n" + policy + "rules:\r\n- level: Metadata\r\n", ""},
		"one with no rules":           {audit, policy, "has no rules"},
		"an unknown level":            {audit, policy + "rules: [{level: All}]", "rules[0].level"},
		"a misspelt field":            {audit, policy + "rules:\n- level: None\n  user: [a]", "line 5: rules[0].user"},
		"another kind":                {audit, scheduling, "not one Policy"},
		"another key":                 {"scheduler: {config: {name: c, key: other}}", scheduling, `has no key "other"`},
		"a plugin":                    {admission, plugins + "[{name: PodSecurity, configuration: {}}]", ""},
		"a plugin with a path":        {admission, plugins + "[{name: PodSecurity, path: a}]", "names a file"},
		"a plugin with a kubeconfig":  {admission, plugins + "[{name: ImagePolicyWebhook, configuration: {}}]", "cannot be configured"},
		"a scheduler":                 {scheduler, scheduling + "profiles: [{schedulerName: a}]", ""},
		"an extender":                 {scheduler, scheduling + "extenders: [{urlPrefix: a}]", "extenders"},
		"an extender in another case": {scheduler, scheduling + "Extenders: [{urlPrefix: a}]", "no such field"},
	} {
		t.Run(name, func(t *testing.T) {
			hc := cluster(t, "hangar: {"+tc.hangar+"}")
			inputs, found, err := references.ReadInputs(t.Context(), hc, holding(map[string][]byte{"config.yaml": []byte(tc.file)}))
			Check(t, err)
			if tc.want != "" {
				ErrorContains(t, found.Malformed.Err(), "spec.hangar.", tc.want)
				return
			}
			Check(t, found.Malformed.Err())
			// What a backup holds gives the same file again.
			restored, found, err := references.ReadInputs(t.Context(), hc, holding(references.Of(&hc.Spec)[0].Give(&inputs)))
			Check(t, err)
			Check(t, found.Malformed.Err())
			content := func(f clusterspec.ComponentFiles) []byte {
				return slices.Concat(f.AuditPolicy, f.AdmissionConfig, f.SchedulerConfig)
			}
			if got := content(restored.Files); len(got) == 0 || !slices.Equal(got, content(inputs.Files)) {
				t.Errorf("restored %q", got)
			}
		})
	}
}

func TestMalformedInputsAreNamedAndNeverQuoted(t *testing.T) {
	_, one := Certificate(t, "one")
	_, other := Certificate(t, "other")
	const named = "configuration: {apiServer: {servingCerts: {namedCertificates: [{servingCertificate: {name: s}}]}}}"
	for _, tc := range []struct {
		spec string
		data map[string]string
		want string
	}{
		{"pullSecret: {name: s}", map[string]string{"config.json": "hunter2"}, `has no key ".dockerconfigjson", only [config.json]`},
		{"pullSecret: {name: s}", map[string]string{".dockerconfigjson": `{"auths": {"a": {"auth": "hunter2!"}}}`}, "not base64"},
		{"sshKey: {name: s}", map[string]string{"id_rsa.pub": string(one.Key)}, "a private key"},
		{"additionalTrustBundle: {name: s}", map[string]string{"ca-bundle.crt": "hunter2"}, "ConfigMap clusters/s"},
		{"serviceAccountSigningKey: {name: s}", map[string]string{"key": string(one.Cert)}, "not an RSA or ECDSA private key"},
		{"secretEncryption: {type: aescbc, aescbc: {activeKey: {name: s}}}", map[string]string{"key": "hunter2"}, "7 bytes long"},
		{"secretEncryption: {type: aescbc, aescbc: {activeKey: {}}}", nil, "names no Secret"},
		{named, map[string]string{"tls.crt": string(one.Cert), "tls.key": string(other.Key)}, `not the PEM private key of "tls.crt"`},
		{"auditWebhook: {name: s}", map[string]string{"webhook-kubeconfig": "{clusters: [{name: a}], users: [{name: a, user: {exec: {command: hunter2}}}]}"}, "names a file or a command"},
		{"auditWebhook: {name: s}", map[string]string{"webhook-kubeconfig": "{clusters: [{name: a}], users: [{name: a, user: {tokenFile: /hunter2}}]}"}, "names a file or a command"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, found, err := references.ReadInputs(t.Context(), cluster(t, tc.spec), func(context.Context, string, string) (map[string][]byte, error) {
				data := map[string][]byte{}
				for key, value := range tc.data {
					data[key] = []byte(value)
				}
				return data, nil
			})
			Check(t, err)
			if ErrorContains(t, found.Malformed.Err(), tc.want); strings.Contains(found.Malformed.Error(), "hunter2") {
				t.Errorf("quoted: %v", found.Malformed)
			}
		})
	}
}
