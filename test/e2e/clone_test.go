package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

const systemUID = "-o=jsonpath={.metadata.uid}"

func TestClones(t *testing.T) {
	t.Parallel()
	source := declareIn(t, shared(t), "flock", "dolly")
	source.apply(t, "hangar: {ttl: 2h}")
	original := source.settled(t)
	uid := original.OK(t, "get", "namespace/kube-system", systemUID)
	original.Apply(t, `{apiVersion: v1, kind: Secret, stringData: {wool: white},
  metadata: {name: owned, ownerReferences: [{apiVersion: v1, kind: Namespace, name: kube-system, uid: `+uid+`}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: barn}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bound}, spec: {nodeName: barn, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: waiting}, spec: {nodeSelector: {a: b}, containers: [{name: a, image: a}]}}`)
	token := credential{token: strings.TrimSpace(original.OK(t, "create", "token", "default"))}
	requireClone := func(c cluster) {
		t.Helper()
		clone, hc := c.settled(t), c.get(t)
		own := clone.OK(t, "get", "namespace/kube-system", systemUID)
		Contains(t, clone.OK(t, "get", "secret/owned", "-o=yaml"), "d2hpdGU=", "uid: "+own)
		if left := clone.OK(t, "get", "nodes,pods", "-o=name"); left != "pod/waiting\n" {
			t.Errorf("it has %q", left)
		}
		if own == uid || hc.Spec.ClusterID == source.get(t).Spec.ClusterID || hc.Spec.Hangar.TTL != nil {
			t.Errorf("it has the source's identity or ttl: %s, %+v", own, hc.Spec)
		}
		if status := request(t, clone.Config(t).Host+"/api", token); status != http.StatusUnauthorized {
			t.Errorf("the source's token is answered %d", status)
		}
	}

	first := declareIn(t, source.Hangar, "flock", "first")
	first.hangar(t, "clone", "nobody").Fails(t, "there is no cluster nobody")
	first.hangar(t, "clone", "dolly", "--no-context").OK(t)
	requireClone(first)
	first.hangar(t, "destroy", "cluster").OK(t)

	original.OK(t, "delete", "node/barn")
	source.hangar(t, "sleep").OK(t)
	second := declareIn(t, source.Hangar, "flock", "second")
	second.apply(t, "hangar: {cloneFrom: nobody}")
	second.await(t, v1beta1.Degraded, metav1.ConditionTrue, "spec.hangar.cloneFrom", "no other cluster nobody")
	second.patch(t, "{hangar: {cloneFrom: dolly}}")
	second.await(t, v1beta1.Available, metav1.ConditionTrue)
	requireClone(second)
	if power := source.get(t).Status.Hangar.Power; power.State != v1beta1.PowerAsleep {
		t.Errorf("the source is %s", power.State)
	}
	source.patch(t, "{hangar: {cloneFrom: second}}")
	source.await(t, v1beta1.Degraded, metav1.ConditionTrue, "only a new cluster can be a clone")
	source.hangar(t, "destroy", "cluster").OK(t)
	second.hangar(t, "sleep").OK(t)
	second.guest(t).OK(t, "get", "secret/owned")
}

func TestAPreparedClusterEqualsOneThatStartedFromNothing(t *testing.T) {
	t.Parallel()
	varying := regexp.MustCompile(`(?m)^ *(uid|resourceVersion|creationTimestamp|time): .*\n`)
	start := func(name string) (c cluster, objects string, uids []types.UID) {
		c = declareIn(t, shared(t), "prepared", name)
		c.apply(t, "")
		guest := c.settled(t)
		const kinds = "clusterroles,clusterrolebindings,roles,rolebindings,priorityclasses"
		// The controller manager fills these in.
		const plain = "-l=kubernetes.io/bootstrapping,!rbac.authorization.k8s.io/aggregate-to-admin,!rbac.authorization.k8s.io/aggregate-to-edit"
		guest.Await(t, []string{"get", "clusterrole/admin", "-o=yaml"}, "deployments", "pods/log", "secrets")
		objects = guest.OK(t, "get", kinds, "-A", "-o=yaml", plain, "--field-selector=metadata.name!=admin", "--show-managed-fields") +
			guest.OK(t, "get", "priorityclasses", "-o=yaml")
		uids = slices.Collect(maps.Values(UIDs(t, guest)))
		c.hangar(t, "sleep").OK(t)
		return c, varying.ReplaceAllString(objects, ""), uids
	}
	_, want, theirs := start("first")
	// On a saturated machine the API server can be quicker than the operator.
	for try := range 5 {
		c, got, uids := start(fmt.Sprint("later-", try))
		if got != want {
			t.Fatal(Run(t, Command(t, "diff", WriteFile(t, "want", want), WriteFile(t, "got", got))).Stdout)
		}
		if i := slices.IndexFunc(uids, func(uid types.UID) bool { return slices.Contains(theirs, uid) }); i >= 0 {
			t.Fatal("both have the UID", uids[i])
		}
		if regexp.MustCompile(`from prepared data.* id=` + c.id(t) + ` objects=\d{3}`).MatchString(c.OK(t, "logs", "--system", "operator")) {
			return
		}
	}
	t.Error("none started from prepared data")
}
