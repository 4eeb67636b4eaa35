package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

// faultyHangar is a build whose plan gives the scheduler a flag that it does not start with.
func faultyHangar(t *testing.T) string {
	source := Must(filepath.Abs("../../internal/controlplane/plan/scheduler.go"))(t)
	changed := strings.Replace(string(Must(os.ReadFile(source))(t)), "p.Ready.Path =", `p.Flags["v"] = "loud"; p.Ready.Path =`, 1)
	binary := filepath.Join(t.TempDir(), "hangar")
	build := Command(t, "go", "build", "-o", binary, "-overlay", WriteFile(t, "overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, source, WriteFile(t, "scheduler.go", changed))), "../../cmd/hangar")
	build.Dir = ""
	Run(t, build).OK(t)
	return binary
}

func TestANewBuildRollsAFewAtATimeAndHalts(t *testing.T) {
	Long(t)
	t.Parallel()
	h := suite.New(t)
	good, faulty := h.Binary, faultyHangar(t)
	h.OK(t, "up")
	var clusters []cluster
	for i := range 5 {
		clusters = append(clusters, declare(t, h, fmt.Sprint("turn-", i)))
		clusters[i].apply(t, "")
	}
	before := map[string]string{}
	for _, c := range clusters {
		c.settled(t)
		before[c.name] = c.instances(t)
	}
	paused, clusters := clusters[0], clusters[1:]
	paused.patch(t, "{pausedUntil: 'true'}")
	paused.Management().OK(t, "wait", "hcp/turn-0", "-n=turn-0-turn-0", "--for=condition=ReconciliationActive=False", "--timeout=3m")

	h.Binary = faulty
	h.OK(t, "up")
	var last cluster
	Eventually(t, func() error {
		listed := h.OK(t, "get", "clusters", "-A")
		if found := regexp.MustCompile(`(?m)^turn-(\d).*another cluster failed`).FindStringSubmatch(listed); found != nil && strings.Count(listed, "kube-scheduler ended") == 3 {
			last = clusters[Must(strconv.Atoi(found[1]))(t)-1]
			return nil
		}
		return errors.New(listed)
	})
	for _, c := range []cluster{last, paused} {
		if c.await(t, v1beta1.Available, metav1.ConditionTrue); c.instances(t) != before[c.name] {
			t.Errorf("%s was restarted", c.name)
		}
	}

	// What a user asks for needs no turn. With the failures mended, the last gets its own.
	for _, c := range clusters {
		if c != last {
			c.patch(t, "{hangar: {components: [{name: kube-scheduler, extraArgs: {v: '0'}}]}}")
		}
	}
	last.await(t, v1beta1.Degraded, metav1.ConditionTrue, "kube-scheduler ended")
	h.Binary = good
	h.OK(t, "up")
	last.settled(t)
}
