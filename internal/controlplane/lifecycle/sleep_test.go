package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestPower(t *testing.T) {
	const awake, asleep, waking = v1beta1.PowerAwake, v1beta1.PowerAsleep, v1beta1.PowerWaking
	now, none := time.Now(), new(0)
	sleep, idle := v1beta1.HangarSpec{Power: v1beta1.PowerRequest{State: asleep}}, v1beta1.HangarSpec{SleepAfter: &metav1.Duration{Duration: time.Minute}}
	rotateAndSleep := v1beta1.HangarSpec{Power: sleep.Power, Rotate: v1beta1.Rotations{CA: "now"}}
	for name, tc := range map[string]struct {
		spec       v1beta1.HangarSpec
		from, want v1beta1.PowerState
		facts      lifecycle.Activity
		holds      bool
	}{
		"a new cluster can start asleep":            {sleep, "", asleep, lifecycle.Activity{}, true},
		"a sleep waits for the nodes to be counted": {sleep, awake, awake, lifecycle.Activity{}, false},
		"and for what is under way":                 {rotateAndSleep, awake, awake, lifecycle.Activity{Nodes: none}, false},
		"a node keeps it awake":                     {sleep, awake, awake, lifecycle.Activity{Nodes: new(1)}, false},
		"a request overrides a recent client":       {sleep, awake, asleep, lifecycle.Activity{Nodes: none, LastClient: now}, true},
		"a client may have outstayed its heartbeat": {idle, awake, awake, lifecycle.Activity{Nodes: none, LastClient: now.Add(-61 * time.Second)}, false},
		"an idle cluster sleeps":                    {idle, awake, asleep, lifecycle.Activity{Nodes: none, LastClient: now.Add(-73 * time.Second)}, true},
		"a client wakes it whatever the spec says":  {sleep, asleep, waking, lifecycle.Activity{WakeRequested: true}, true},
		"but only once it has stopped":              {sleep, asleep, asleep, lifecycle.Activity{WakeRequested: true, Stopping: true}, true},
		"clients go through before all is ready":    {idle, waking, waking, lifecycle.Activity{APIReady: true}, false},
		"and never before the API server is":        {idle, waking, waking, lifecycle.Activity{Serving: true}, true},
		"it is awake when all of it serves":         {idle, waking, awake, lifecycle.Activity{APIReady: true, Serving: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := running(t)
			c.Now = now
			c.Used = tc.from != ""
			c.Wanted.Spec.Hangar.HangarSpec = tc.spec
			c.Power = v1beta1.PowerStatus{State: tc.from, Since: metav1.NewTime(now.Add(-time.Hour))}
			c.Activity = tc.facts
			Check(t, c.Admit())
			if c.Power.State != tc.want || (c.Hold() != "") != tc.holds {
				t.Errorf("got %+v", c.Power)
			}
		})
	}
}
