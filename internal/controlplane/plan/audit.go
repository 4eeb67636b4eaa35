package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// AuditLog is the name of the API server's second log.
const AuditLog = "audit"

func (c Cluster) addAudit(flags workload.Flags, files workload.Files) error {
	rules, err := c.auditPolicy()
	if err != nil {
		return err
	}
	policy, err := yaml.Marshal(rules)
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

// auditPolicy is the user's own, or else that of the spec's profiles.
func (c Cluster) auditPolicy() (auditv1.Policy, error) {
	if c.Inputs.Files.AuditPolicy == nil {
		return policyOfProfiles(c.Spec.APIServer().Audit), nil
	}
	policy, err := clusterspec.ParseAuditPolicy(c.Inputs.Files.AuditPolicy)
	policy.Rules = withoutSensitiveBodies(policy.Rules)
	return policy, err
}

// sensitiveResources are those whose bodies are credentials.
func sensitiveResources() []auditv1.GroupResources {
	return []auditv1.GroupResources{
		{Resources: []string{"secrets", "serviceaccounts/token"}},
		{Group: "authentication.k8s.io", Resources: []string{"tokenreviews"}},
	}
}

// withoutSensitiveBodies puts a rule in front of each that would record such a body. It matches those same requests,
// and records only their metadata.
func withoutSensitiveBodies(rules []auditv1.PolicyRule) (guarded []auditv1.PolicyRule) {
	for _, rule := range rules {
		recordsBodies := rule.Level == auditv1.LevelRequest || rule.Level == auditv1.LevelRequestResponse
		if sensitive := sensitivePart(rule.Resources); recordsBodies && len(rule.NonResourceURLs) == 0 && sensitive != nil {
			guard := rule
			guard.Level, guard.Resources = auditv1.LevelMetadata, sensitive
			guarded = append(guarded, guard)
		}
		guarded = append(guarded, rule)
	}
	return guarded
}

// sensitivePart narrows a rule's resources to the sensitive ones.
func sensitivePart(selected []auditv1.GroupResources) (part []auditv1.GroupResources) {
	if len(selected) == 0 {
		return sensitiveResources()
	}
	for _, s := range selected {
		for _, sensitive := range sensitiveResources() {
			sensitive.Resources = slices.DeleteFunc(sensitive.Resources, func(name string) bool {
				return !selects(s, sensitive.Group, name)
			})
			if len(sensitive.Resources) > 0 {
				sensitive.ResourceNames = s.ResourceNames
				part = append(part, sensitive)
			}
		}
	}
	return part
}

// selects matches as the API server does. name is a resource, or RESOURCE/SUBRESOURCE.
func selects(s auditv1.GroupResources, group, name string) bool {
	if s.Group != group && s.Group != "*" {
		return false
	}
	resource, subresource, _ := strings.Cut(name, "/")
	patterns := []string{"*", name, resource + "/*"}
	if subresource != "" {
		patterns = append(patterns, "*/"+subresource)
	}
	return len(s.Resources) == 0 || slices.ContainsFunc(s.Resources, func(r string) bool {
		return slices.Contains(patterns, r)
	})
}

func policyOfProfiles(audit v1beta1.Audit) auditv1.Policy {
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
	sensitive := auditv1.PolicyRule{Level: auditv1.LevelMetadata, Resources: sensitiveResources()}
	switch profile {
	case v1beta1.AuditNone:
		return []auditv1.PolicyRule{{Level: auditv1.LevelNone}}
	case v1beta1.AuditAllRequestBodies:
		return []auditv1.PolicyRule{sensitive, {Level: auditv1.LevelRequestResponse}}
	case v1beta1.AuditWriteRequestBodies:
		writes := []string{"create", "update", "patch", "delete", "deletecollection"}
		return []auditv1.PolicyRule{
			sensitive, {Level: auditv1.LevelRequestResponse, Verbs: writes}, {Level: auditv1.LevelMetadata},
		}
	default:
		return []auditv1.PolicyRule{{Level: auditv1.LevelMetadata}}
	}
}
