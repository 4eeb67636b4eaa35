package clusterspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditvalidation "k8s.io/apiserver/pkg/apis/audit/validation"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// ComponentFiles are the configuration files that a spec gives to Kubernetes' components, as UTF-8.
type ComponentFiles struct {
	AuditPolicy     []byte `json:"auditPolicy,omitempty"`
	AdmissionConfig []byte `json:"admissionConfig,omitempty"`
	SchedulerConfig []byte `json:"schedulerConfig,omitempty"`
}

// decodeConfig reads a file that holds one object of a kind, and refuses fields that the kind does not have.
func decodeConfig(text []byte, apiVersion, kind string, into any) error {
	documents, problems := userfile.Documents("", text)
	if len(problems) > 0 {
		return problems
	}
	if len(documents) != 1 || documents[0].APIVersion != apiVersion || documents[0].Kind != kind {
		return fmt.Errorf("not one %s\n  store one object, with apiVersion: %s and kind: %s", kind, apiVersion, kind)
	}
	return documents[0].Decode(into).Err()
}

// ParseAuditPolicy reads a policy by the API server's own rules.
func ParseAuditPolicy(text []byte) (auditv1.Policy, error) {
	var policy auditv1.Policy
	if err := decodeConfig(text, auditv1.SchemeGroupVersion.String(), "Policy", &policy); err != nil {
		return policy, err
	}
	if len(policy.Rules) == 0 {
		return policy, errors.New("the policy has no rules\n  add one, such as {level: Metadata}")
	}
	var internal audit.Policy
	if err := auditv1.Convert_v1_Policy_To_audit_Policy(&policy, &internal, nil); err != nil {
		return policy, err
	}
	if wrong := auditvalidation.ValidatePolicy(&internal); len(wrong) > 0 {
		return policy, fmt.Errorf("%w\n  the rules are those of Kubernetes' audit policy", wrong.ToAggregate())
	}
	return policy, nil
}

// configurablePlugins are the admission plugins whose configuration can name no file and no server.
var configurablePlugins = []string{
	"EventRateLimit", "PodNodeSelector", "PodSecurity", "PodTolerationRestriction", "ResourceQuota",
}

// ParseAdmissionConfig leaves it to the API server to check each plugin's own part.
func ParseAdmissionConfig(text []byte) (apiserverv1.AdmissionConfiguration, error) {
	var config apiserverv1.AdmissionConfiguration
	if err := decodeConfig(text, apiserverv1.SchemeGroupVersion.String(), "AdmissionConfiguration", &config); err != nil {
		return config, err
	}
	var found problem.List
	seen := map[string]bool{}
	for i, plugin := range config.Plugins {
		field := fmt.Sprintf("plugins[%d]", i)
		switch {
		case !slices.Contains(configurablePlugins, plugin.Name):
			found.Add(field+".name", fmt.Sprintf("%q cannot be configured", plugin.Name),
				"name one of "+strings.Join(configurablePlugins, ", "))
		case plugin.Path != "":
			found.Add(field+".path", "names a file of the management side", "put the file's content under configuration")
		case plugin.Configuration == nil:
			found.Add(field+".configuration", "is missing", "add it, or remove the entry")
		case seen[plugin.Name]:
			found.Add(field+".name", plugin.Name+" is listed twice", "list each plugin once")
		}
		seen[plugin.Name] = true
	}
	return config, found.Err()
}

// SchedulerConfig is a KubeSchedulerConfiguration. It types what Hangar sets or refuses, and lists the other fields so
// that a new one, which might name a file, is not passed on unseen. The scheduler checks their content.
type SchedulerConfig struct {
	metav1.TypeMeta  `json:",inline"`
	ClientConnection struct {
		Kubeconfig         string  `json:"kubeconfig"`
		AcceptContentTypes string  `json:"acceptContentTypes,omitempty"`
		ContentType        string  `json:"contentType,omitempty"`
		QPS                float32 `json:"qps,omitempty"`
		Burst              int32   `json:"burst,omitempty"`
	} `json:"clientConnection"`
	EnableProfiling           bool              `json:"enableProfiling"`
	EnableContentionProfiling bool              `json:"enableContentionProfiling"`
	Extenders                 []json.RawMessage `json:"extenders,omitempty"`

	LeaderElection           json.RawMessage `json:"leaderElection,omitempty"`
	Parallelism              json.RawMessage `json:"parallelism,omitempty"`
	PercentageOfNodesToScore json.RawMessage `json:"percentageOfNodesToScore,omitempty"`
	PodInitialBackoffSeconds json.RawMessage `json:"podInitialBackoffSeconds,omitempty"`
	PodMaxBackoffSeconds     json.RawMessage `json:"podMaxBackoffSeconds,omitempty"`
	DelayCacheUntilActive    json.RawMessage `json:"delayCacheUntilActive,omitempty"`
	Profiles                 json.RawMessage `json:"profiles,omitempty"`
}

// ParseSchedulerConfig refuses extenders, which the scheduler would call from the management side, with its files.
func ParseSchedulerConfig(text []byte) (SchedulerConfig, error) {
	var config SchedulerConfig
	if err := decodeConfig(text, "kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration", &config); err != nil {
		return config, err
	}
	if len(config.Extenders) > 0 {
		return config, errors.New("extenders: the scheduler would call them from the management side\n" +
			"  remove them, or run a second scheduler in the cluster")
	}
	return config, nil
}
