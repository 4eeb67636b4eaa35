package validation_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestRefusedSettingsSayWhatToDo(t *testing.T) {
	flag := func(component, extraArgs string) string {
		return fmt.Sprintf("hangar: {components: [{name: %s, extraArgs: {%s}}]}", component, extraArgs)
	}
	api := func(extraArgs string) string { return flag("kube-apiserver", extraArgs) }
	named := func(name string) string {
		return "configuration: {apiServer: {servingCerts: {namedCertificates: [{names: ['" + name + "']}]}}}"
	}
	for spec, want := range map[string]string{
		flag("kube-scheduler", "config: a"):                                  "use spec.hangar.scheduler.config",
		api("audit-policy-file: a"):                                          "use spec.hangar.apiServer.auditPolicy",
		api("service-account-issuer: a"):                                     "use spec.hangar.apiServer.additionalIssuers",
		api("admission-control-config-file: a"):                              "use spec.hangar.apiServer.admissionConfig",
		api("authentication-config: a"):                                      "use spec.configuration.authentication.oidcProviders",
		api("feature-gates: A=true"):                                         "use spec.hangar.featureGates",
		api("tracing-config-file: a"):                                        "names a file of the management side",
		api("enable-logs-handler: 'true'"):                                   "logs of the management side",
		api("service-account-lookup: 'false'"):                               "wire or guard",
		api("disable-admission-plugins: 'Priority, NodeRestriction'"):        "remove NodeRestriction",
		api("tls-cipher-suites: TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"):      "add TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
		flag("kube-controller-manager", "controllers: -tokencleaner"):        "remove -tokencleaner",
		flag("kube-scheduler", "write-config-to: a"):                         "names a file of the management side",
		flag("etcd", "auth-token: 'jwt,priv-key=a'"):                         "names a file of the management side",
		named("kubernetes.default.svc"):                                      "expect the cluster's own certificate",
		named("127.0.0.1"):                                                   "expect the cluster's own certificate",
		"etcd: {unmanaged: {endpoint: 'https://a, b:2379'}}":                 "entry 2 is not an https URL",
		"issuerURL: a, hangar: {apiServer: {additionalIssuers: [a]}}":        "it is the cluster's issuerURL",
		"hangar: {apiServer: {additionalIssuers: ['https://a, https://b']}}": "is not one issuer",

		"hangar: {apiServer: {auditPolicy: {name: a}}}, configuration: {apiServer: {audit: {profile: None}}}": "also says what is recorded",

		api("runtime-config: api/beta=true, disable-admission-plugins: ServiceAccount"): "",
		flag("etcd", "feature-gates: A=true"):                                           "",
		"etcd: {unmanaged: {endpoint: 'https://a:1, https://b:2,'}}":                    "",
	} {
		t.Run(spec, func(t *testing.T) {
			found := validate(cluster(t, spec)).Invalid
			if want == "" {
				Check(t, found.Err())
			} else if ErrorContains(t, found.Err(), want); len(found) != 1 {
				t.Errorf("want one problem, have %v", found)
			}
		})
	}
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
