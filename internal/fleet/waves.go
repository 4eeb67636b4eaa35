package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Hangar's image has no time zones

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
)

// MaxClusters keeps a Rollout's status within the size of an object.
const MaxClusters = 2500

var minorName = regexp.MustCompile(`^1\.[1-9]\d{0,2}$`)

// Validate lists the faults that the schema cannot see. The other functions take a spec that has none.
func Validate(spec *hangarv1.RolloutSpec) (found problem.List) {
	note := func(field string, err error) {
		if err != nil {
			found.Add(field, err.Error(), "")
		}
	}
	_, err := metav1.LabelSelectorAsSelector(&spec.Selector)
	note("spec.selector", err)
	_, err = release.ParseSource(spec.Release)
	note("spec.release", err)
	for _, minor := range slices.Sorted(maps.Keys(spec.Via)) {
		if !minorName.MatchString(minor) {
			found.Add("spec.via", fmt.Sprintf("%q is not a minor of Kubernetes", minor), `write it as in "1.33"`)
		}
		_, err = release.ParseSource(spec.Via[minor])
		note("spec.via["+minor+"]", err)
	}
	for i, wave := range spec.Waves {
		_, err = metav1.LabelSelectorAsSelector(wave.Selector)
		note(fmt.Sprintf("spec.waves[%d].selector", i), err)
	}
	for i, window := range spec.Windows {
		_, err = scheduleOf(window)
		note(fmt.Sprintf("spec.windows[%d]", i), err)
	}
	return found
}

func matches(selector *metav1.LabelSelector, hc *v1beta1.HostedCluster) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(hc.Labels))
}

func selects(spec *hangarv1.RolloutSpec, hc *v1beta1.HostedCluster) bool {
	return (spec.Namespace == "" || spec.Namespace == hc.Namespace) && matches(&spec.Selector, hc)
}

// Assign puts each selected cluster into one wave. A wave that gets none is not counted.
func Assign(spec *hangarv1.RolloutSpec, clusters []v1beta1.HostedCluster) (assigned []hangarv1.RolloutCluster) {
	var left []*v1beta1.HostedCluster
	for i := range clusters {
		if selects(spec, &clusters[i]) {
			left = append(left, &clusters[i])
		}
	}
	slices.SortFunc(left, func(a, b *v1beta1.HostedCluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	total, number := len(left), int32(1)
	for _, wave := range append(slices.Clone(spec.Waves), hangarv1.Wave{Percent: 100}) {
		before, share := len(assigned), (total*int(wave.Percent)+99)/100
		left = slices.DeleteFunc(left, func(hc *v1beta1.HostedCluster) bool {
			taken := len(assigned)-before < share || wave.Selector != nil && matches(wave.Selector, hc)
			if taken {
				assigned = append(assigned, hangarv1.RolloutCluster{
					Namespace: hc.Namespace, Name: hc.Name, Wave: number, State: hangarv1.ClusterPending,
				})
			}
			return taken
		})
		if len(assigned) > before {
			number++
		}
	}
	return assigned
}

func scheduleOf(window hangarv1.Window) (cron.Schedule, error) {
	zone, err := time.LoadLocation(window.TimeZone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not a time zone\n  write it as in Europe/Berlin", window.TimeZone)
	}
	const fix = "\n  write five cron fields, as in \"0 22 * * SAT\""
	if strings.Contains(window.Start, "TZ=") {
		return nil, fmt.Errorf("the start %q names a time zone, which has a field of its own%s", window.Start, fix)
	}
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(window.Start)
	if err != nil {
		return nil, fmt.Errorf("the start: %w%s", err, fix)
	}
	schedule := parsed.(*cron.SpecSchedule)
	schedule.Location = zone
	if schedule.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("no day has the date in %q%s", window.Start, fix)
	}
	return schedule, nil
}

// NextOpening is when one of the windows is next open. It is now while one is, and if there are none.
func NextOpening(windows []hangarv1.Window, now time.Time) (next time.Time) {
	for _, window := range windows {
		schedule, err := scheduleOf(window)
		if err != nil {
			continue
		}
		if opens := schedule.Next(now.Add(-window.Duration.Duration)); next.IsZero() || opens.Before(next) {
			next = opens
		}
	}
	if next.Before(now) {
		return now
	}
	return next
}
