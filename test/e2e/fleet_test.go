package e2e

import (
	"bufio"
	"errors"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func firstColumn(table string) string {
	var cells []string
	for line := range strings.Lines(table) {
		cells = append(cells, strings.Fields(line)[0])
	}
	return strings.Join(cells[1:], " ")
}

func TestAFleetIsListedUpgradedAndBroughtBack(t *testing.T) {
	t.Parallel()
	bucket, h := StartS3(t), suite.New(t)
	plain := h.Env
	h.Run(t, "up", "--backup-to", bucket.Bucket).Fails(t, "AWS_ACCESS_KEY_ID")
	h.Env = append(bucket.Env(), plain...)
	h.OK(t, "up", "--backup-to", bucket.Bucket+"fleet")
	h.Env = plain
	all := []cluster{{h, "clusters", "c10"}, {h, "clusters", "c9"}, {h, "web", "c10"}}
	for i, c := range all {
		version := []string{OlderKubernetes, Kubernetes, Kubernetes}[i]
		c.hangar(t, "create", "cluster", "--labels=env=prod", "--kubernetes-version", version).OK(t)
	}
	for _, c := range all {
		c.settled(t).OK(t, "create", "configmap", c.namespace+"-"+c.name)
	}

	for args, want := range map[string]string{
		"": "c10 c9", "--sort-by=name": "c9 c10", "-A -l env=prod --sort-by=.spec.release.image": "clusters clusters web",
	} {
		if got := firstColumn(h.OK(t, append([]string{"get", "clusters"}, strings.Fields(args)...)...)); got != want {
			t.Errorf("with %q it lists %q", args, got)
		}
	}
	Contains(t, h.OK(t, "get", "nodepools", "-o", "wide"), "PLATFORM", "builtin:"+Kubernetes)
	Contains(t, h.Run(t, "get", "clusters", "-l", "env=dev").Stderr, "no clusters")
	Contains(t, h.Run(t, "get", "clusters", "--sort-by=colour").Stderr, "neither a JSONPath")

	watch := h.Command(t, "get", "clusters", "-A", "-w")
	lines := bufio.NewScanner(Must(watch.StdoutPipe())(t))
	Check(t, watch.Start())
	lines.Scan()
	h.Run(t, "sleep", "-A", "-l", "env=prod").Fails(t, "web", "c9", "--yes")
	h.OK(t, "sleep", "-A", "-l", "env=prod", "--yes")
	for asleep := map[string]bool{}; len(asleep) < len(all); {
		if !lines.Scan() {
			t.Fatal("the watch has ended")
		}
		if cells := strings.Fields(lines.Text()); cells[4] == "Asleep" {
			asleep[cells[0]+cells[1]] = true
		}
	}
	Check(t, errors.Join(watch.Process.Signal(os.Interrupt), watch.Wait()))

	upgrade := []string{"upgrade", "clusters", "-A", "-l", "env=prod", "--to", Kubernetes, "--wave=1%", "--soak=1s"}
	Contains(t, h.OK(t, append(upgrade, "--dry-run")...), "clusters/c10", "asleep")
	name := strings.TrimSpace(h.OK(t, append(upgrade, "--yes", "--wait")...))
	Contains(t, h.OK(t, "rollout", "status", name)+h.OK(t, "get", "rollouts"), "Completed", "3 upgraded", "web/c10")
	all[0].await(t, v1beta1.Asleep, metav1.ConditionTrue)

	// Only the operator has the bucket's credentials.
	h.OK(t, "up", "--backup-schedule=@every 3s", "--backup-keep=1")
	for _, c := range all {
		h.Management().Await(t, []string{"get", "hostedcluster", c.name, "-n", c.namespace, "-o=yaml"}, "lastBackup")
	}
	h.OK(t, "up", "--backup-schedule=@yearly")
	all[1].guest(t).OK(t, "create", "configmap", "late")
	Contains(t, all[1].hangar(t, "backup").OK(t), bucket.Bucket+"fleet/")
	all[1].hangar(t, "destroy", "cluster").OK(t)
	all[1].hangar(t, "restore", "--latest").OK(t)
	all[1].guest(t).OK(t, "get", "configmap/late")

	h.OK(t, "down")
	Check(t, os.RemoveAll(string(h.Home)))
	h.OK(t, "up")
	h.Env = append(bucket.Env(), plain...)
	h.OK(t, "restore", "--all", "--from", bucket.Bucket+"fleet", "--yes")
	for _, c := range all {
		Contains(t, c.guest(t).OK(t, "get", "configmap/"+c.namespace+"-"+c.name)+c.guest(t).OK(t, "version"), "Server Version: v"+Kubernetes)
	}
	Contains(t, h.Run(t, "restore", "--all", "--from", bucket.Bucket+"fleet").Stderr, "every cluster")
	h.Run(t, "destroy", "cluster", "-A", "-l", "env=prod").Fails(t, "--yes")
}
