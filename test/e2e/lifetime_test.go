package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

func TestLifetime(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "mortal")
	create := func(more ...string) cluster {
		name := strings.TrimSpace(c.OK(t, append([]string{"create", "cluster", "-n", c.namespace, "--generate-name=run-", "--asleep", "--wait"}, more...)...))
		if !regexp.MustCompile(`^run-[a-z0-9]{5}$`).MatchString(name) {
			t.Fatalf("the name is %q", name)
		}
		return cluster{c.Hangar, c.namespace, name}
	}
	guarded, held, other := create("--labels=ci=1", "--deletion-policy=Protect"), create("--labels=ci=1"), create("--labels=ci=2")
	c.Management().Run(t, "", "delete", "-n", c.namespace, "hc", guarded.name).Fails(t, "the cluster is protected", "deletionPolicy")

	c.kubectl(t, "patch", "nodepool", held.name, "--type=json", "-p", `[{op: add, path: /metadata/finalizers/-, value: example.com/slow}]`)
	c.Run(t, "destroy", "cluster", "-n", c.namespace, "-l=ci=1", "--cluster-grace-period=1s").Fails(t, guarded.name+" is protected", held.name+" is still being deleted")
	held.await(t, v1beta1.Progressing, metav1.ConditionTrue, "the NodePool "+held.name, "example.com/slow")
	c.kubectl(t, "patch", "nodepool", held.name, "--type=merge", "-p", "metadata: {finalizers: null}")
	guarded.await(t, v1beta1.Available, metav1.ConditionTrue)
	guarded.patch(t, "{hangar: {deletionPolicy: Delete}}")
	c.OK(t, "destroy", "cluster", "-n", c.namespace, "-l=ci=1")
	if left := c.kubectl(t, "get", "hc", "-o=jsonpath={.items[*].metadata.name}"); left != other.name {
		t.Errorf("want only %s left, have %q", other.name, left)
	}
	c.OK(t, "destroy", "cluster", "-n", c.namespace, "-l=ci=1")
	held.hangar(t, "destroy", "cluster").Fails(t, "there is no cluster")
	held.hangar(t, "destroy", "cluster", "--ignore-not-found").OK(t)

	c.hangar(t, "create", "cluster", "--asleep", "--ttl=4s").OK(t)
	born := c.get(t).CreationTimestamp
	c.kubectl(t, "wait", "--for=delete", "hc/"+c.name, "--timeout=3m")
	if age := time.Since(born.Time); age < 4*time.Second {
		t.Errorf("it was deleted after %s", age)
	}
	other.hangar(t, "destroy", "cluster").OK(t)
}
