package hostedcontrolplane_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

func onRelease(version string) string {
	return fmt.Sprintf("{release: {image: %q}}", controllertest.Builtin(version))
}

func apiServerVersion(t *testing.T, c controllertest.Cluster) string {
	return c.Running(t)[v1beta1.KubeAPIServer].Processes[0].Program.Version
}

func TestAReleaseThatWasRolledBackWaitsUntilTheUserAsks(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", onRelease(controllertest.OlderKubernetes))
	id := c.ID(t)
	repair := env.Runtime.Fail(id, "out of cheese", fake.Named(v1beta1.KubeAPIServer), fake.Version(controllertest.Kubernetes))
	c.Patch(t, onRelease(controllertest.Kubernetes))
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonUpgradeRolledBack, "out of cheese")

	for name, disturb := range map[string]func(){
		"rotate":                   func() { c.Patch(t, "{hangar: {rotate: {ca: now}}}") },
		"restart":                  func() { c.Annotate(t, v1beta1.RestartDateAnnotation, "now") },
		"a new HostedControlPlane": func() { c.Owned(t, "HostedControlPlane", c.Name).Delete(t) },
		"sleep and wake": func() {
			c.Patch(t, "{hangar: {power: {state: Asleep}}}")
			c.Await(t, v1beta1.Asleep, controllertest.True)
			c.Patch(t, "{hangar: {power: {state: Awake}}}")
		},
	} {
		disturb()
		env.Settle(t)
		c.Await(t, v1beta1.Progressing, controllertest.False, v1beta1.ReasonBlocked, "was rolled back")
		if tries := env.Datastore.Count(id, "Snapshot"); tries != 1 {
			t.Fatalf("after %s it has been tried %d times", name, tries)
		}
	}

	repair()
	c.Patch(t, "{hangar: {upgrade: {retry: now}}}")
	c.FastForward(t)
	c.Ready(t)
	if version := apiServerVersion(t, c); version != controllertest.Kubernetes {
		t.Errorf("it runs %s", version)
	}
}

func TestSettingsThatStopTheAPIAreRolledBack(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	setFlag := func(value string) {
		c.Patch(t, "{hangar: {components: [{name: kube-apiserver, extraArgs: {v: '"+value+"'}}]}}")
	}
	requireFlag := func(want string) {
		t.Helper()
		c.Await(t, v1beta1.Available, controllertest.True)
		if got := c.Running(t)[v1beta1.KubeAPIServer].Processes[0].Flags["v"]; got != want {
			t.Errorf("the API server runs with %q, want %q", got, want)
		}
	}
	env.Runtime.Fail(c.ID(t), "out of cheese", fake.FlagIs("v", "13"))
	env.Runtime.Stall(c.ID(t), fake.FlagIs("v", "14"))

	setFlag("3")
	c.Ready(t)
	requireFlag("3")

	setFlag("13")
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonChangeRolledBack, "out of cheese")
	requireFlag("3")
	env.RequireNoWrites(t, func() { env.Start(t) })

	file := filepath.Join(t.TempDir(), "backup")
	env.Create(t, "Backup", "now", fmt.Sprintf("{clusterName: demo, to: %q, unencrypted: true}", file)).Await(t, v1beta1.Ready, controllertest.True)
	archive := Must(backup.Read(bytes.NewReader(Must(os.ReadFile(file))(t)), nil, backup.Discard))(t)
	if flags := archive.Cluster.Spec.Hangar.Components[0].ExtraArgs; flags["v"] != "3" {
		t.Errorf("a backup has the flags %v, with which its cluster would not start", flags)
	}

	setFlag("14")
	c.Await(t, v1beta1.Available, controllertest.False)
	env.Jump(t, 5*time.Minute)
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonChangeRolledBack, "kube-apiserver was not ready after 5m")
	requireFlag("3")

	restarts := c.Restarts(t)
	setFlag("3")
	c.Ready(t)
	c.Await(t, v1beta1.Degraded, controllertest.False)
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("undoing the change restarted %q", restarted)
	}
}

func TestAFailingAuxiliaryComponentHoldsUpNoUpgrade(t *testing.T) {
	env := controllertest.New(t)
	release := func(version, kubernetes string) string {
		image := controllertest.PushRelease(t, controllertest.Release{Version: version, Kubernetes: kubernetes, OLM: true})
		return fmt.Sprintf("{release: {image: %q}}", image)
	}
	c := env.ReadyCluster(t, "demo", release("1.0.0", controllertest.OlderKubernetes))
	env.Runtime.Fail(c.ID(t), "out of cheese", fake.Named(v1beta1.OLM))
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.OLM, "out of cheese")

	c.Patch(t, release("2.0.0", controllertest.Kubernetes))
	c.FastForward(t)
	c.Ready(t)
	if upgrade := c.Get(t).Status.Hangar.Upgrade; upgrade.Stage != v1beta1.UpgradeCompleted {
		t.Errorf("the upgrade is %+v", upgrade)
	}
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.OLM)
}

func TestGrowthHasTheLockUntilEtcdIsWhole(t *testing.T) {
	env := controllertest.New(t, controllertest.Capabilities(runtime.Capabilities{MaxReplicas: 3}))
	c := env.ReadyCluster(t, "demo", "controllerAvailabilityPolicy: SingleReplica")
	schedule := env.Runtime.Stall(c.ID(t), fake.Named(v1beta1.Etcd))
	c.Patch(t, "{controllerAvailabilityPolicy: HighlyAvailable, hangar: {rotate: {encryptionKey: now}}}")
	c.Await(t, v1beta1.Progressing, controllertest.True, v1beta1.ReasonGrowing)
	env.Settle(t)
	if status := c.Get(t).Status.Hangar; status.Operation != v1beta1.OperationGrow || status.Keys.Rotation != "" {
		t.Errorf("%q has the lock, and the rotation is at %q", status.Operation, status.Keys.Rotation)
	}
	schedule()
	c.Ready(t)
	if replicas := c.Running(t)[v1beta1.Etcd].Replicas; replicas != 3 || env.Guest.Count(c.ID(t), "RewriteSecrets") == 0 {
		t.Errorf("etcd has %d members, or the key was not replaced", replicas)
	}
}

// The last release kept all but a rotation and a restore in the status alone.
func TestARecordIsMigratedFromTheStatus(t *testing.T) {
	env := controllertest.New(t)
	env.Runtime.Fail(fake.AnyPlane, "out of cheese", fake.Version(controllertest.PatchedKubernetes))
	awake := env.ReadyCluster(t, "awake", "")
	asleep := env.ReadyCluster(t, "asleep", "")
	asleep.Patch(t, "{hangar: {power: {state: Asleep}}}")
	asleep.Ready(t)
	failed := env.ReadyCluster(t, "failed", "")
	failed.Patch(t, onRelease(controllertest.PatchedKubernetes))
	failed.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonUpgradeRolledBack)
	clusters := []controllertest.Cluster{awake, asleep, failed}
	env.Settle(t)
	env.Crash(t)

	var want []state.Record
	for _, c := range clusters {
		var secret corev1.Secret
		c.Owned(t, "Secret", owned.Authorities).Read(t, &secret)
		keys := Must(state.Load(pki.Stored{Roots: secret.Data}))(t)
		want = append(want, keys.Record)
		secret.Data = Must(keys.Portable())(t)
		Check(t, env.Client.Update(t.Context(), &secret))
		c.Owned(t, "Secret", owned.LastGood).Delete(t)
	}
	changes := env.Runtime.Changes()
	env.Start(t)
	env.Settle(t)
	if made := env.Runtime.Changes() - changes; made > 0 {
		t.Errorf("the migration made %d changes in the runtime", made)
	}
	for i, c := range clusters {
		var secret corev1.Secret
		c.Owned(t, "Secret", owned.Authorities).Read(t, &secret)
		got := Must(state.ReadRecord(secret.Data))(t)
		if !slices.Equal(got.Summary(), want[i].Summary()) || !got.Used || !got.Initialized || got.Version == nil {
			t.Errorf("%s has %+v, want %+v", c.Name, got, want[i])
		}
	}
}

func TestAnOldCopyOfTheKeysDoesNotBringBackAnOldRelease(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", onRelease(controllertest.OlderKubernetes))
	keys := c.Owned(t, "Secret", owned.Authorities)
	var old, now corev1.Secret
	keys.Read(t, &old)
	c.Patch(t, onRelease(controllertest.Kubernetes))
	c.FastForward(t)
	c.Ready(t)

	restarts := c.Restarts(t)
	keys.Read(t, &now)
	now.Data = old.Data
	Check(t, env.Client.Update(t.Context(), &now))
	if restarted := restarts(); len(restarted) > 0 || apiServerVersion(t, c) != controllertest.Kubernetes {
		t.Errorf("%q restarted, and it runs %s", restarted, apiServerVersion(t, c))
	}
}
