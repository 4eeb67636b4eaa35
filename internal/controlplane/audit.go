package controlplane

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/workload"
)

// AuditLog is the name of the API server's second log.
const AuditLog = "audit"

func (c Cluster) addAudit(flags workload.Flags, files workload.Files) error {
	policy, err := yaml.Marshal(auditPolicy(c.Spec.APIServer().Audit))
	files["audit-policy.yaml"] = workload.Static(policy)
	flags["audit-policy-file"] = workload.File("audit-policy.yaml")
	flags["audit-log-path"] = workload.LogDir + "/" + AuditLog + ".log"
	flags["audit-log-maxsize"], flags["audit-log-maxbackup"] = "10", "2"
	if c.Inputs.AuditWebhook != nil {
		files["audit-webhook.kubeconfig"] = workload.Static(c.Inputs.AuditWebhook)
		flags["audit-webhook-config-file"] = workload.File("audit-webhook.kubeconfig")
	}
	return err
}

func auditPolicy(audit v1beta1.Audit) auditv1.Policy {
	rules := []auditv1.PolicyRule{
		{Level: auditv1.LevelNone, NonResourceURLs: []string{"/healthz*", "/livez*", "/readyz*", "/version"}},
		{Level: auditv1.LevelNone, Resources: []auditv1.GroupResources{
			{Resources: []string{"events"}}, {Group: "events.k8s.io", Resources: []string{"events"}},
		}},
	}
	for _, custom := range audit.CustomRules {
		for _, rule := range auditRules(custom.Profile) {
			rule.UserGroups = []string{custom.Group}
			rules = append(rules, rule)
		}
	}
	return auditv1.Policy{
		TypeMeta:          metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		OmitStages:        []auditv1.Stage{auditv1.StageRequestReceived},
		OmitManagedFields: true,
		Rules:             append(rules, auditRules(audit.Profile)...),
	}
}

func auditRules(profile v1beta1.AuditProfile) []auditv1.PolicyRule {
	sensitive := auditv1.PolicyRule{Level: auditv1.LevelMetadata, Resources: []auditv1.GroupResources{
		{Resources: []string{"secrets", "serviceaccounts/token"}},
		{Group: "authentication.k8s.io", Resources: []string{"tokenreviews"}},
	}}
	switch profile {
	case v1beta1.AuditNone:
		return []auditv1.PolicyRule{{Level: auditv1.LevelNone}}
	case v1beta1.AuditAllRequestBodies:
		return []auditv1.PolicyRule{sensitive, {Level: auditv1.LevelRequestResponse}}
	case v1beta1.AuditWriteRequestBodies:
		writes := []string{"create", "update", "patch", "delete", "deletecollection"}
		return []auditv1.PolicyRule{sensitive, {Level: auditv1.LevelRequestResponse, Verbs: writes}, {Level: auditv1.LevelMetadata}}
	default:
		return []auditv1.PolicyRule{{Level: auditv1.LevelMetadata}}
	}
}
