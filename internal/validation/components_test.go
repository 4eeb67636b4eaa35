package validation_test

import (
	"fmt"
	"testing"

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
