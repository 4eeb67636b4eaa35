package payload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

func TestAnyStoredReportIsTakenUp(t *testing.T) {
	own := v1beta1.ReleaseVersion{Version: "2.0.0", Image: "b"}
	other := v1beta1.ReleaseVersion{Version: "1.0.0", Image: "a"}
	history := func(of v1beta1.ReleaseVersion, state v1beta1.UpdateState) v1beta1.VersionStatus {
		return v1beta1.VersionStatus{Desired: own, History: []v1beta1.UpdateHistory{{ReleaseVersion: of, State: state}}}
	}
	finished := []metav1.Condition{
		{Type: v1beta1.ClusterVersionProgressing, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonAsExpected},
	}
	for name, tc := range map[string]struct {
		stored Report
		reason string
	}{
		"nothing": {Report{}, v1beta1.ReasonApplyingPayload},
		"a release with no history": {
			Report{Version: v1beta1.VersionStatus{Desired: own}}, v1beta1.ReasonApplyingPayload,
		},
		"a backup of a partial payload": {
			Report{Version: history(own, v1beta1.PartialUpdate)}, v1beta1.ReasonApplyingPayload,
		},
		"that over a finished cluster": {
			Report{Version: history(own, v1beta1.PartialUpdate), Conditions: finished}, v1beta1.ReasonApplyingPayload,
		},
		"a backup of a completed payload": {Report{Version: history(own, v1beta1.CompletedUpdate)}, v1beta1.ReasonAsExpected},
		"another release's history": {
			Report{Version: history(other, v1beta1.CompletedUpdate)}, v1beta1.ReasonApplyingPayload,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &session{
				clock:   clock.RealClock{},
				applier: &applier{},
				monitor: newMonitor(nil, false, tc.stored),
				report:  tc.stored.begin(own, time.Now()),
				publish: func(Report) {},
			}
			if err := s.conclude(t.Context(), &outcome{progressed: true, left: []holdup{{why: "its API is not served"}}},
				nil); err != nil {
				t.Fatal(err)
			}
			if got := s.report.Version.History[0].ReleaseVersion; got != own {
				t.Errorf("the newest entry is of %v", got)
			}
			if got := meta.FindStatusCondition(s.report.Conditions,
				v1beta1.ClusterVersionProgressing); got.Reason != tc.reason {
				t.Errorf("got %+v, want the reason %s", got, tc.reason)
			}
		})
	}
}

func TestAllThatWaitAreNamedWhileThereIsRoom(t *testing.T) {
	for count, cut := range map[int]bool{50: false, 5000: true} {
		got := list(slices.Repeat([]holdup{
			{id: manifests.ID{Kind: "ClusterOperator", Name: "console"}, why: "it is not Available"},
		}, count))
		named := strings.Count(got, "console")
		if len(got) > 8000 || (named < count) != cut ||
			cut && !strings.HasSuffix(got, fmt.Sprintf("and %d more", count-named)) {
			t.Errorf("of %d, it names %d in %d bytes", count, named, len(got))
		}
	}
}

func TestAPanicIsItsClustersFailure(t *testing.T) {
	woken := make(chan string, 100)
	runner := async.NewRunner(t.Context(), clock.RealClock{}, func(id string) { woken <- id })
	load := func(context.Context, string) (manifests.Manifests, error) { panic("out of range") }
	sync := func() Report {
		return Sync(runner.For("a"), Syncer{Load: load}.Run, Target{Config: &rest.Config{}}, Report{}, time.Now())
	}
	sync()
	<-woken
	report := sync()
	got := meta.FindStatusCondition(report.Conditions, v1beta1.ClusterVersionSucceeding)
	if got.Status != metav1.ConditionFalse || !strings.Contains(got.Message, "out of range") {
		t.Errorf("got %+v", got)
	}
	if report.Applying() {
		t.Error("it holds up the cluster")
	}
}
