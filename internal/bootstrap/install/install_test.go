package install_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/platform/clusterapi"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
)

// The role for Cluster API has to cover the kinds of any provider, so only an administrator binds it.
func TestNoRoleThatIsBoundHasAWildcard(t *testing.T) {
	var rules []rbacv1.PolicyRule
	var bound []string
	for _, object := range Must(install.Objects(install.Defaults()))(t) {
		switch role := object.(type) {
		case *rbacv1.ClusterRole:
			if role.Name != clusterapi.Role || strings.Contains(fmt.Sprint(role.Labels), "aggregate-to") {
				rules = append(rules, role.Rules...)
			}
		case *rbacv1.ClusterRoleBinding:
			bound = append(bound, role.RoleRef.Name)
		case *rbacv1.RoleBinding:
			bound = append(bound, role.RoleRef.Name)
		case *rbacv1.Role:
			rules = append(rules, role.Rules...)
		}
	}
	if text := fmt.Sprint(rules); len(rules) < 20 || regexp.MustCompile(`\*|escalate|bind |impersonate`).MatchString(text) {
		t.Error(text)
	}
	if len(bound) == 0 || slices.Contains(bound, clusterapi.Role) {
		t.Errorf("these roles are bound: %q", bound)
	}
}

func TestATeamsPodsEvictNoOthers(t *testing.T) {
	classes := map[string]*schedulingv1.PriorityClass{}
	for _, object := range Must(install.Objects(install.Defaults()))(t) {
		if class, ok := object.(*schedulingv1.PriorityClass); ok {
			classes[class.Name] = class
		}
	}
	for _, name := range []string{kube.HostedPriority, kube.DatastorePriority} {
		if policy := classes[name].PreemptionPolicy; policy == nil || *policy != corev1.PreemptNever {
			t.Errorf("%s preempts", name)
		}
	}
	if classes[kube.HostedPriority].Value > 0 {
		t.Error("a release's programs outrank ordinary pods")
	}
	// The API refuses to change these on a cluster that has them.
	for name, value := range map[string]int32{"hangar-control-plane": 100_000_000, "hangar-datastore": 100_002_000} {
		if class := classes[name]; class.Value != value || class.PreemptionPolicy != nil {
			t.Errorf("a released installation cannot be upgraded to %+v", class)
		}
	}
}

// The checks run in the interpreters that Argo CD and Flux embed.
func TestGitOpsHealthChecks(t *testing.T) {
	var argo corev1.ConfigMap
	var flux struct {
		Spec struct {
			HealthCheckExprs []struct{ Kind, Failed, Current string }
		}
	}
	Check(t, yaml.Unmarshal(Must(os.ReadFile("../../../config/gitops/argocd-cm.yaml"))(t), &argo))
	Check(t, yaml.Unmarshal(Must(os.ReadFile("../../../config/gitops/flux.yaml"))(t), &flux))
	env := Must(cel.NewEnv(cel.Variable("status", cel.DynType), cel.Variable("metadata", cel.DynType)))(t)
	for _, tc := range []struct {
		kind, conditions string
		generation       int
		want             string
	}{
		{"HostedCluster", "Available=True Progressing=False Degraded=False", 1, "Healthy"},
		{"HostedCluster", "Available=True Progressing=False Degraded=False", 2, "Progressing"},
		{"HostedCluster", "Available=True Progressing=True Degraded=False", 1, "Progressing"},
		{"HostedCluster", "Available=True Progressing=False Degraded=True", 1, "Degraded"},
		{"HostedCluster", "", 1, "Progressing"},
		{"NodePool", "Ready=True UpdatingConfig=False", 1, "Healthy"},
		{"NodePool", "Ready=True UpdatingConfig=True", 1, "Progressing"},
		{"NodePool", "Ready=False ValidMachineConfig=False", 1, "Degraded"},
		{"NodePool", "Ready=False ValidMachineConfig=False", 2, "Progressing"},
	} {
		var conditions []map[string]any
		var inLua string
		for condition := range strings.FieldsSeq(tc.conditions) {
			kind, status, _ := strings.Cut(condition, "=")
			conditions = append(conditions, map[string]any{
				"type":               kind,
				"status":             status,
				"reason":             "Any",
				"observedGeneration": 1,
			})
			inLua += fmt.Sprintf("{type=%q, status=%q, message='text', observedGeneration=1},", kind, status)
		}
		state := lua.NewState()
		Check(t,
			state.DoString(fmt.Sprintf("obj = {metadata={generation=%d}, status={conditions={%s}}}\n",
				tc.generation, inLua)+argo.Data["resource.customizations.health.hypershift.openshift.io_"+tc.kind]))
		byArgo := state.GetField(state.Get(-1), "status").String()
		byFlux := "Progressing"
		state.Close()
		holds := func(expression string) bool {
			checked, issues := env.Compile(expression)
			Check(t, issues.Err())
			value, _, err := Must(env.Program(checked))(t).Eval(map[string]any{
				"metadata": map[string]int{"generation": tc.generation}, "status": map[string]any{"conditions": conditions},
			})
			Check(t, err)
			return value.Value() == true
		}
		for _, check := range flux.Spec.HealthCheckExprs {
			if check.Kind == tc.kind && holds(check.Failed) {
				byFlux = "Degraded"
			} else if check.Kind == tc.kind && holds(check.Current) {
				byFlux = "Healthy"
			}
		}
		if byArgo != tc.want || byFlux != tc.want {
			t.Errorf("%+v: Argo CD says %s, and Flux %s", tc, byArgo, byFlux)
		}
	}
}
