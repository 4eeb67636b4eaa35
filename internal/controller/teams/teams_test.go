package teams_test

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/teams"
	"github.com/hangar-project/hangar/internal/operator"
)

func TestMain(m *testing.M) { Main(m) }

func TestOnlyAClustersManagersReadItsLogs(t *testing.T) {
	env := New(t, Configure(func(o *operator.Options) { o.Teams = true }))
	env.CreateNamespace(t, "elsewhere")
	bind := func(namespace, name, role, kind string) Handle {
		return env.CreateYAML(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
  metadata: {namespace: %s, name: %s}, roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: %s, name: %[2]s}]}`,
			namespace, name, role, kind))
	}
	developers := bind(Namespace, "developers", teams.ManagerRole, "Group")
	bind(Namespace, "auditors", "view", "Group")
	bind("elsewhere", "strangers", teams.ManagerRole, "Group")
	key := client.ObjectKey{Namespace: env.ReadyCluster(t, "demo", "").Get(t).Status.Hangar.Namespace, Name: teams.ReaderRole}
	awaitReaders := func(want string) {
		t.Helper()
		Eventually(t, func() error {
			var binding rbacv1.RoleBinding
			if err := client.IgnoreNotFound(env.Client.Get(t.Context(), key, &binding)); err != nil {
				return err
			}
			var names []string
			for _, subject := range binding.Subjects {
				names = append(names, subject.Namespace+"/"+subject.Name)
			}
			if got := strings.Join(names, " "); got != want {
				return fmt.Errorf("the readers are %q, want %q", got, want)
			}
			return nil
		})
	}
	awaitReaders("/developers")
	robot := bind(Namespace, "robot", teams.ManagerRole, "ServiceAccount")
	awaitReaders("/developers " + Namespace + "/robot")
	developers.Delete(t)
	awaitReaders(Namespace + "/robot")
	robot.Delete(t)
	awaitReaders("")
}
