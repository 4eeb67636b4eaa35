package e2e

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// awaitStandbys returns the IDs of the first n that the operator has called ready, in that order.
func awaitStandbys(t *testing.T, h *Hangar, n int) (ids []string) {
	t.Helper()
	Eventually(t, func() error {
		if ids = h.Standbys(t); len(ids) < n {
			return fmt.Errorf("ready so far: %v", ids)
		}
		return nil
	})
	return ids[:n]
}

func TestStandbys(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.Run(t, "up", "--standby=1", "--standby-release-image=oci:"+t.TempDir()).Fails(t, "the standbys' release")
	h.OK(t, "up", "--standby=1")
	first := awaitStandbys(t, h, 1)[0]
	before := h.PIDs(t, first)
	Contains(t, h.OK(t, "get", "standbys"), first, Kubernetes)

	// Neither would run what the standby does. The second asks for more memory than there is.
	for name, spec := range map[string]string{
		"asleep": "hangar: {power: {state: Asleep}}", "large": "hangar: {components: [{name: etcd, resources: {requests: {memory: 1Pi}}}]}",
	} {
		c := declare(t, h, name)
		c.apply(t, spec)
		if name == "asleep" {
			c.await(t, v1beta1.Asleep, metav1.ConditionTrue)
		} else {
			c.await(t, v1beta1.Available, metav1.ConditionFalse, "waits for memory", "put a cluster to sleep")
		}
		if id := c.id(t); id == first || len(h.PIDs(t, id)) > 0 {
			t.Errorf("%s has the ID %s, and the processes %v", name, id, h.PIDs(t, id))
		}
	}

	time.Sleep(time.Second) // times are stored in seconds
	c := declare(t, h, "warm")
	c.hangar(t, "create", "cluster", "--wait", "--base-domain=example.test", "--ttl=1h").OK(t)
	hc, guest := c.get(t), c.guest(t)
	if hc.Status.Hangar.Standby != first || !maps.Equal(h.PIDs(t, first), before) {
		t.Fatalf("it took %q, not %s; or its processes went from %v to %v", hc.Status.Hangar.Standby, first, before, h.PIDs(t, first))
	}
	if history := hc.Status.Version.History; len(history) != 1 || !history[0].StartedTime.Before(&hc.CreationTimestamp) {
		t.Errorf("it did not go on from the standby's payload: %+v", history)
	}
	guest.OK(t, "get", "daemonset/coredns", "-n=kube-system")
	guest.OK(t, "create", "secret", "generic", "mine", "--from-literal=a=b")
	c.patch(t, "{hangar: {capabilities: {enabled: [ClusterVersion]}}}")
	Eventually(t, func() error {
		if r := guest.Run(t, "", "get", "clusterversion/version", "-o=jsonpath={.spec.clusterID}"); r.Stdout != hc.Spec.ClusterID {
			return errors.New(r.Stdout + r.Stderr)
		}
		return nil
	})
	Eventually(t, func() error {
		if r := guest.Run(t, "", "get", "secret/mine", "--tls-server-name=api.warm.example.test"); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})

	// Another name for the standby's release is no upgrade.
	spare := awaitStandbys(t, h, 2)[1]
	aliased := declare(t, h, "aliased")
	alias := "builtin:v" + Kubernetes
	aliased.apply(t, "release: {image: '"+alias+"'}")
	aliased.settled(t)
	status := aliased.get(t).Status
	if history := status.Version.History; status.Hangar.Standby != spare || len(history) != 1 || history[0].Image != alias {
		t.Errorf("it took %q, not %s, or has the history %+v", status.Hangar.Standby, spare, history)
	}

	// The pool refills with one that the first one's administrator cannot get into.
	second := awaitStandbys(t, h, 3)[2]
	address := (*Must(gateway.Table(h.Home).Get(second))(t))["kube-apiserver/https"].Listen.String()
	guest.Run(t, "", "get", "secrets", "--server=https://"+address, "--insecure-skip-tls-verify").Fails(t, "logged in")

	gone := func(id string) {
		t.Helper()
		Eventually(t, func() error {
			if left, _ := filepath.Glob(filepath.Join(string(h.Home), "*", id+"*")); len(left) > 0 {
				return fmt.Errorf("left: %v", left)
			}
			return nil
		})
	}
	Contains(t, h.Run(t, "up", "--standby-release-image=builtin:"+OlderKubernetes).Stderr, "Hangar is up", "1 of the clusters")
	gone(second)
	third := awaitStandbys(t, h, 4)[3]
	h.OK(t, "up", "--standby=0")
	gone(third)
	guest.OK(t, "get", "secret/mine")

	c.hangar(t, "sleep").OK(t)
	if size := DiskUse(t, h.Home.Plane(first)); size > 10<<20 {
		t.Errorf("asleep, it takes %d MiB of disk", size>>20)
	}
	standbyClones(t, c, func(flags ...string) { h.OK(t, append([]string{"up"}, flags...)...) })
	guest.OK(t, "get", "secret/mine")
	c.hangar(t, "destroy", "cluster").OK(t)
	gone(first)
}

// runningStandby waits until the pool has one whose row has some words, and returns its ID.
func runningStandby(t *testing.T, h *Hangar, words string) (id string) {
	t.Helper()
	Eventually(t, func() error {
		rows := h.OK(t, "get", "standbys")
		match := regexp.MustCompile(`(?m)^(\w+) .* Running *` + words + `$`).FindStringSubmatch(rows)
		if match == nil || !slices.Contains(h.Standbys(t), match[1]) {
			return errors.New(rows)
		}
		id = match[1]
		return nil
	})
	return id
}

func awaitNoStandbys(t *testing.T, h *Hangar) {
	t.Helper()
	Eventually(t, func() error {
		if rows := h.OK(t, "get", "standbys"); rows != "" {
			return errors.New(rows)
		}
		return nil
	})
}

// standbyClones has a pool be clones of a cluster that is asleep, and has the Secret "mine". It ends with an empty pool.
func standbyClones(t *testing.T, source cluster, configure func(flags ...string)) {
	h := source.Hangar
	configure("--standby=1", "--standby-clone-of="+source.namespace+"/"+source.name)
	id := runningStandby(t, h, source.name)
	clone := declareIn(t, h, source.namespace, "copy")
	h.OK(t, "clone", source.name, clone.name, "-n", source.namespace)
	if taken := clone.get(t).Status.Hangar.Standby; taken != id {
		t.Fatalf("it took %q, not %s", taken, id)
	}
	guest := clone.settled(t)
	guest.OK(t, "get", "secret/mine")
	clone.await(t, v1beta1.HostedClusterRestoredFromBackup, metav1.ConditionTrue, source.name)

	// What the source gets after it has woken, no earlier standby has.
	stale := runningStandby(t, h, source.name)
	original := source.guest(t)
	source.hangar(t, "wake").OK(t)
	original.OK(t, "create", "configmap", "later")
	identity := []string{"get", "namespace/kube-system", "-o=jsonpath={.metadata.uid}"}
	if original.OK(t, identity...) == guest.OK(t, identity...) {
		t.Error("the clone has its source's UID")
	}
	guest.Run(t, "", "get", "secrets", "--server="+original.Config(t).Host, "--insecure-skip-tls-verify").Fails(t, "logged in")
	clone.hangar(t, "destroy", "cluster").OK(t)
	awaitNoStandbys(t, h)
	source.hangar(t, "sleep").OK(t)
	if fresh := runningStandby(t, h, source.name); fresh == stale {
		t.Fatal("the standby with the old data is kept")
	}
	h.OK(t, "clone", source.name, clone.name, "-n", source.namespace)
	clone.guest(t).OK(t, "get", "configmap/later")
	clone.hangar(t, "destroy", "cluster").OK(t)
	configure("--standby=0", "--standby-clone-of=")
	awaitNoStandbys(t, h)
}

func standbysAsPods(t *testing.T) {
	h := running
	configure := func(flags ...string) { h.OK(t, append([]string{"install", "--wait"}, flags...)...) }
	configure("--standby=1", "--standby-release-image=builtin:"+Kubernetes)
	id := runningStandby(t, h, "")
	namespace := "hangar-standby-" + id
	podUIDs := []string{"get", "pods", "-n", namespace, "-o=jsonpath={.items[*].metadata.uid}"}
	before := pods.OK(t, podUIDs...)

	c := declare(t, h, "warm")
	c.hangar(t, "create", "cluster", "--wait", "--release-image=builtin:"+Kubernetes).OK(t)
	c.settled(t).OK(t, "create", "secret", "generic", "mine", "--from-literal=a=b")
	if status := c.get(t).Status.Hangar; status.Standby != id || status.Namespace != namespace || pods.OK(t, podUIDs...) != before {
		t.Fatalf("it took %q and the namespace %s, not %s; or its pods were replaced", status.Standby, status.Namespace, id)
	}
	pods.Run(t, "", "delete", "namespace", namespace, "--dry-run=server").Fails(t, v1beta1.AllowDeletionAnnotation)
	c.hangar(t, "sleep").OK(t)
	standbyClones(t, c, configure)
	c.hangar(t, "destroy", "cluster").OK(t)
	Eventually(t, func() error {
		if left := pods.OK(t, "get", "namespaces,secrets", "-n", kube.Namespace, "-o=name"); strings.Contains(left, "standby") {
			return errors.New(left)
		}
		return nil
	})
}
