package model_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	. "github.com/hangar-project/hangar/test/framework"
)

func (c *cluster) state(t *testing.T) state.State {
	var secret corev1.Secret
	c.owned(t, "Secret", owned.Authorities).Read(t, &secret)
	return Must(state.Load(pki.Stored{Roots: secret.Data}))(t)
}

func (c *cluster) rootAuthority(t *testing.T) []byte { return c.state(t).Trust(pki.ComponentCA) }

func (c *cluster) fail(t *testing.T, format string, values ...any) {
	t.Helper()
	t.Fatalf("%s, after %q: %s\n%v", c.Name, c.steps, fmt.Sprintf(format, values...), c.state(t).Summary())
}

// checkSafety has what holds at any moment.
func (c *cluster) checkSafety(t *testing.T) {
	t.Helper()
	stored := c.state(t)
	if id := c.Get(t).Status.Hangar.ID; stored.ID != c.id || id != "" && id != c.id {
		c.fail(t, "its ID was %s, and is %s and %s", c.id, stored.ID, id)
	}
	if c.authority != nil && !bytes.Equal(stored.Trust(pki.ComponentCA), c.authority) {
		c.fail(t, "its CA was replaced unasked")
	}
	c.checkData(t, stored.Record)
	c.checkRelease(t, stored.Record)
	c.checkStatus(t)
}

// checkData: a cluster never starts empty, and loses a write only to a restore that was asked for.
func (c *cluster) checkData(t *testing.T, record state.Record) {
	t.Helper()
	volume := c.Env.Runtime.Volume(c.id, v1beta1.Etcd)
	switch {
	case volume.Data == c.data, c.restored != "" && volume.Data == c.restored:
	case volume.Data == "" && (c.volumeLost || record.Restore != nil && record.Restore.Stage != v1beta1.RestoreCompleted):
	default:
		c.fail(t, "it holds %q, want %q", volume.Data, c.data)
	}
	if r := record.Restore; r != nil && r.Stage == v1beta1.RestoreCompleted {
		if volume.Data != c.restored {
			c.fail(t, "it counts as restored, and holds %q", volume.Data)
		}
		c.data = c.restored
	}
}

// checkRelease: older binaries never run on data that newer ones have written, and a failed release is left alone.
func (c *cluster) checkRelease(t *testing.T, record state.Record) {
	t.Helper()
	if apiServer, runs := c.Env.Runtime.Running(c.id)[v1beta1.KubeAPIServer]; runs {
		process := apiServer.Processes[0]
		minor := kubeversion.Minor(process.Program.Version)
		if minor < c.minor {
			c.fail(t, "%s runs on the data of 1.%d", process.Program.Version, c.minor)
		}
		if process.Flags["emulated-version"] == "" {
			c.minor = minor
		}
		if process.Program.Version != record.Running.Release.KubernetesVersion && record.Lock != v1beta1.OperationUpgrade && len(c.repairs) == 0 {
			c.fail(t, "%s is on trial without the lock", process.Program.Version)
		}
	}
	u := record.Upgrade
	if u == nil || u.Stage != v1beta1.UpgradeRolledBack && c.failedAt == "" {
		return
	}
	latest := fmt.Sprint(u.Stage, u.Since, c.Env.Datastore.Count(c.id, "Snapshot"))
	if c.failedAt != "" && c.failedAt != latest {
		c.fail(t, "a release that was rolled back was tried again")
	}
	if spec := c.Get(t).Spec; u.FailedGeneration != 0 && u.Retry == spec.Hangar.Upgrade.Retry {
		c.failedAt = latest
	}
}

// checkStatus: once the controllers have caught up, the status tells the truth.
func (c *cluster) checkStatus(t *testing.T) {
	t.Helper()
	controllertest.Eventually(t, func() error {
		hc := c.Get(t)
		for _, condition := range hc.Status.Conditions {
			if condition.Reason == "" || condition.Message == "" || condition.ObservedGeneration == 0 {
				return fmt.Errorf("%s, after %q: the condition %+v is incomplete", c.Name, c.steps, condition)
			}
		}
		serves := c.Env.Runtime.Ready(c.id, v1beta1.KubeAPIServer) && c.Env.Runtime.Hold(c.id) == ""
		wakes := hc.Status.Hangar.Power.Holds() && c.Env.Runtime.Hold(c.id) != "" && hc.Spec.PausedUntil == ""
		if meta.IsStatusConditionTrue(hc.Status.Conditions, v1beta1.Available) && !serves && !wakes {
			return fmt.Errorf("%s, after %q: it is Available, and no client would be served", c.Name, c.steps)
		}
		return nil
	})
}

// checkConverged: with no fault left and no request that cannot be met, the spec is carried out.
func (c *cluster) checkConverged(t *testing.T) {
	t.Helper()
	hc, record := c.Get(t), c.state(t).Record
	if degraded := c.Condition(t, v1beta1.Degraded); degraded.Status != controllertest.False {
		c.fail(t, "it stays Degraded: %s: %s", degraded.Reason, degraded.Message)
	}
	if available := c.Condition(t, v1beta1.Available); available.Status != controllertest.True {
		c.fail(t, "it is not Available: %s", available.Message)
	}
	spec, asleep := &hc.Spec, record.Lock == v1beta1.OperationSleep
	done := record.Running.ReleaseImage == spec.Release.Image && record.Rotated == spec.Hangar.Rotate &&
		record.Power.Request == spec.Hangar.Power && (record.Change == nil || asleep) &&
		(spec.Hangar.RestoreFrom == nil || record.Restore != nil && record.Restore.Replace == spec.Hangar.RestoreFrom.Replace)
	if !done || record.Lock != "" && !asleep {
		c.fail(t, "it says that the spec is carried out, and has rotated %+v, with the power %+v", record.Rotated, record.Power)
	}
}

// checkNothingLeaks: each cluster has one control plane and one namespace, and there are no others.
func checkNothingLeaks(t *testing.T, env *controllertest.Env, clusters []*cluster) {
	t.Helper()
	var want, labelled []string
	for _, c := range clusters {
		want = append(want, c.id)
	}
	var namespaces corev1.NamespaceList
	Check(t, env.Client.List(t.Context(), &namespaces, client.HasLabels{v1beta1.ControlPlaneLabel}))
	for _, namespace := range namespaces.Items {
		labelled = append(labelled, owned.ID(&namespace))
	}
	slices.Sort(want)
	slices.Sort(labelled)
	if planes := env.Runtime.IDs(); !slices.Equal(planes, want) || !slices.Equal(labelled, want) {
		t.Fatalf("the clusters are %s, the runtime has %s, and the namespaces are for %s", want, planes, labelled)
	}
}
