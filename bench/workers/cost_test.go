package workers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// costOfOne prints what each idle cluster adds to the work of the management cluster's API server.
func costOfOne(b *testing.B, pods *lab.Management) {
	const n = 4
	without := idleLoad(b, pods)
	for i := range n {
		declare(b, pods, fmt.Sprint("idle-", i))
	}
	with := idleLoad(b, pods)
	fmt.Printf("\nwith no cluster: %+v\neach cluster adds %.1f objects of %.0f KiB together, %.1f watches, and in a minute %.1f writes and %.1f reads\n", without,
		(with.objects-without.objects)/n, (with.bytes-without.bytes)/n/1024, (with.watches-without.watches)/n, (with.writes-without.writes)/n, (with.reads-without.reads)/n)
}

// A load has the objects but for Events, their size as JSON, the open watches, and the requests of a minute.
type load struct{ objects, bytes, watches, writes, reads float64 }

func idleLoad(b *testing.B, pods *lab.Management) load {
	const minutes = 2
	time.Sleep(30 * time.Second)
	before := served(b, pods)
	time.Sleep(minutes * time.Minute)
	l := served(b, pods)
	l.writes, l.reads = (l.writes-before.writes)/minutes, (l.reads-before.reads)/minutes
	kinds := slices.DeleteFunc(strings.Fields(pods.OK(b, "api-resources", "--verbs=watch", "-o=name")), func(kind string) bool { return strings.HasPrefix(kind, "events") })
	for object := range strings.Lines(pods.OK(b, "get", strings.Join(kinds, ","), "-A", "--show-managed-fields", `-o=jsonpath={range .items[*]}{@}{"\n"}{end}`)) {
		l.objects, l.bytes = l.objects+1, l.bytes+float64(len(object))
	}
	return l
}

// served has the requests since the API server's start.
func served(b *testing.B, pods *lab.Management) (l load) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families := Must(parser.TextToMetricFamilies(strings.NewReader(pods.OK(b, "get", "--raw=/metrics"))))(b)
	for _, m := range families["apiserver_longrunning_requests"].GetMetric() {
		l.watches += m.GetGauge().GetValue()
	}
	for _, m := range families["apiserver_request_total"].GetMetric() {
		for _, label := range m.GetLabel() {
			switch verb := label.GetValue(); {
			case label.GetName() != "verb" || verb == "WATCH":
			case verb == "GET" || verb == "LIST":
				l.reads += m.GetCounter().GetValue()
			default:
				l.writes += m.GetCounter().GetValue()
			}
		}
	}
	return l
}
