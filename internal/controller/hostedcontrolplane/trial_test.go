package hostedcontrolplane_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAnUpgradeThatFailsItsTrialIsRolledBack(t *testing.T) {
	env := controllertest.New(t)
	newer := fake.Version(Kubernetes)
	for _, tc := range []struct {
		name, cause string
		inject      func(id string) (undo func())
	}{
		{"the-api-server-exits", "out of cheese", func(id string) func() {
			return env.Runtime.Fail(id, "out of cheese", newer, fake.Named(v1beta1.KubeAPIServer))
		}},
		{"the-api-server-hangs", "kube-apiserver was not ready after 10m", func(id string) func() {
			return env.Runtime.Stall(id, newer, fake.Named(v1beta1.KubeAPIServer))
		}},
		{"the-scheduler-exits", "kube-scheduler ended", func(id string) func() {
			return env.Runtime.Fail(id, "", newer, fake.Named(v1beta1.KubeScheduler))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			image := controllertest.Builtin(Kubernetes)
			c := env.ReadyCluster(t, tc.name, "{release: {image: 'builtin:"+OlderKubernetes+"'}, hangar: {upgrade: {deadline: 10m}}}")
			data := c.Data(t)
			tc.inject(c.ID(t))
			c.Patch(t, "{release: {image: '"+image+"'}}")
			controllertest.Eventually(t, func() error {
				if upgrade := c.Get(t).Status.Hangar.Upgrade; upgrade == nil || upgrade.Stage == v1beta1.UpgradeSnapshot {
					return errors.New("the trial has not begun")
				}
				return nil
			})
			env.Jump(t, 10*time.Minute)
			c.Await(t, v1beta1.Degraded, controllertest.True, "was rolled back", tc.cause)
			c.Await(t, v1beta1.Available, controllertest.True)

			restarts := c.Restarts(t)
			env.Jump(t, time.Hour)
			for name, w := range c.Running(t) {
				process := w.Processes[0]
				if strings.HasPrefix(name, "kube-") && (process.Program.Version != OlderKubernetes || process.Flags["emulated-version"] != "") {
					t.Errorf("%s is at %s, emulating %q", name, process.Program.Version, process.Flags["emulated-version"])
				}
			}
			hc := c.Get(t)
			if hc.Spec.Release.Image != image || hc.Status.Version.Desired.Version != OlderKubernetes {
				t.Errorf("the spec names %s, and the version is %+v", hc.Spec.Release.Image, hc.Status.Version.Desired)
			}
			if restarted := restarts(); len(restarted) > 0 || c.Data(t) != data {
				t.Errorf("%q restarted after the rollback, or the data is other", restarted)
			}
		})
	}
}
