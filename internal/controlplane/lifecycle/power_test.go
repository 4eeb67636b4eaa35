package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
)

func TestPower(t *testing.T) {
	const awake, asleep, waking = v1beta1.PowerAwake, v1beta1.PowerAsleep, v1beta1.PowerWaking
	now, none := time.Now(), new(0)
	sleep, idle := v1beta1.HangarSpec{Power: v1beta1.PowerRequest{State: asleep}}, v1beta1.HangarSpec{SleepAfter: &metav1.Duration{Duration: time.Minute}}
	for name, c := range map[string]struct {
		spec       v1beta1.HangarSpec
		from, want v1beta1.PowerState
		facts      lifecycle.PowerFacts
		holds      bool
	}{
		"a new cluster can start asleep":            {sleep, "", asleep, lifecycle.PowerFacts{}, true},
		"a sleep waits for the nodes to be counted": {sleep, awake, awake, lifecycle.PowerFacts{}, false},
		"and for what is under way":                 {sleep, awake, awake, lifecycle.PowerFacts{Nodes: none, Busy: true}, false},
		"a node keeps it awake":                     {sleep, awake, awake, lifecycle.PowerFacts{Nodes: new(1)}, false},
		"a request overrides a recent client":       {sleep, awake, asleep, lifecycle.PowerFacts{Nodes: none, LastClient: now}, true},
		"a client may have outstayed its heartbeat": {idle, awake, awake, lifecycle.PowerFacts{Nodes: none, LastClient: now.Add(-61 * time.Second)}, false},
		"an idle cluster sleeps":                    {idle, awake, asleep, lifecycle.PowerFacts{Nodes: none, LastClient: now.Add(-73 * time.Second)}, true},
		"a knock wakes it whatever the spec says":   {sleep, asleep, waking, lifecycle.PowerFacts{Knocked: true}, true},
		"but only once it has stopped":              {sleep, asleep, asleep, lifecycle.PowerFacts{Knocked: true, Stopping: true}, true},
		"clients go through before all is ready":    {idle, waking, waking, lifecycle.PowerFacts{Answering: true}, false},
		"and never before the API server is":        {idle, waking, waking, lifecycle.PowerFacts{Serving: true}, true},
		"it is awake when all of it serves":         {idle, waking, awake, lifecycle.PowerFacts{Answering: true, Serving: true}, false},
	} {
		status := v1beta1.PowerStatus{State: c.from, Since: metav1.NewTime(now.Add(-time.Hour))}
		c.facts.Now = now
		if lifecycle.AdvancePower(&c.spec, &status, c.from == "", c.facts); status.State != c.want || status.Holds() != c.holds {
			t.Errorf("%s: %+v", name, status)
		}
	}
}
