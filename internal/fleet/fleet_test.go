package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	. "github.com/hangar-project/hangar/test/framework"
)

func parse[T any](t *testing.T, text string) *T {
	value := new(T)
	Check(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func TestEachClusterIsInOneWave(t *testing.T) {
	Property(t, func(t *rapid.T) {
		clusters := make([]v1beta1.HostedCluster, rapid.IntRange(1, 40).Draw(t, "clusters"))
		for i := range clusters {
			clusters[i].Name = fmt.Sprint("c", i)
			clusters[i].Labels = map[string]string{"canary": fmt.Sprint(rapid.Bool().Draw(t, "canary"))}
		}
		percent := rapid.IntRange(1, 100).Draw(t, "percent")
		canaries := &metav1.LabelSelector{MatchLabels: map[string]string{"canary": "true"}}
		assigned := Assign(&hangarv1.RolloutSpec{Waves: []hangarv1.Wave{{Percent: int32(percent)}, {Selector: canaries}}}, clusters)
		names, first, wave := map[string]bool{}, 0, int32(0)
		for _, c := range assigned {
			if names[c.Name] || c.Wave != wave && c.Wave != wave+1 {
				t.Fatal(assigned)
			}
			names[c.Name], wave = true, c.Wave
			if wave == 1 {
				first++
			}
		}
		if n := len(clusters); len(names) != n || first*100 < n*percent || (first-1)*100 >= n*percent {
			t.Fatal(assigned)
		}
	})
}

func TestWindowsFollowTheirTimeZone(t *testing.T) {
	windows := parse[hangarv1.RolloutSpec](t, "windows: [{start: '0 22 * * SAT', duration: 4h, timeZone: Europe/Berlin}]").Windows
	for now, want := range map[string]string{
		"2026-01-03T20:59:00Z": "2026-01-03T21:00:00Z",
		"2026-01-04T00:59:00Z": "2026-01-04T00:59:00Z",
		"2026-01-04T01:00:00Z": "2026-01-10T21:00:00Z",
		"2026-07-04T12:00:00Z": "2026-07-04T20:00:00Z",
	} {
		if got := NextOpening(windows, Must(time.Parse(time.RFC3339, now))(t)).UTC().Format(time.RFC3339); got != want {
			t.Errorf("at %s it opens at %s, want %s", now, got, want)
		}
	}
}

func TestEveryFaultOfASpecIsNamed(t *testing.T) {
	ErrorContains(t, Validate(parse[hangarv1.RolloutSpec](t, `{release: 'builtin:x', via: {v1.33: 'builtin:1.33.4'},
selector: {matchExpressions: [{key: a, operator: Is}]},
windows: [{start: '0 22 * * *', timeZone: Mars}, {start: TZ=UTC}, {start: '0 0 30 2 *'}, {start: 10pm}]}`)).Err(),
		"spec.release", `"v1.33" is not a minor`, "spec.selector", `"Mars"`, "a field of its own", "no day has", "spec.windows[3]")
}

func TestThePathGoesThroughEachMinor(t *testing.T) {
	running := &v1beta1.RunningRelease{ReleaseImage: "builtin:1.32.3"}
	running.Release.KubernetesVersion = "1.32.3"
	for spec, want := range map[string][]string{
		"release: builtin:1.32.3": nil,
		"release: builtin:1.32.9": {"builtin:1.32.9"},
		"{release: 'builtin:1.35.0', via: {'1.32': 'builtin:1.32.9', '1.34': 'builtin:1.34.1'}}": {
			"builtin:" + kubeversion.Expand("1.33"), "builtin:1.34.1", "builtin:1.35.0",
		},
		"{release: 'example.com/r:3', via: {'1.33': 'example.com/r:2'}}": {"example.com/r:2", "example.com/r:3"},
	} {
		if got := Path(parse[hangarv1.RolloutSpec](t, spec), running); !slices.Equal(got, want) {
			t.Errorf("%s: %q", spec, got)
		}
	}
}
