package prepared

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/test/framework"
)

func TestOnlyTheAPIServersOwnObjectsArePassedOn(t *testing.T) {
	const (
		rbac     = "apiVersion: rbac.authorization.k8s.io/v1, "
		defaults = "uid: old, labels: {kubernetes.io/bootstrapping: rbac-defaults}, managedFields: [{manager: kube-apiserver}"
		account  = "{apiVersion: v1, kind: ServiceAccount, metadata: {uid: old, name: "
	)
	var stored []etcd.Entry
	for _, object := range [][2]string{
		{"role", "{" + rbac + "kind: ClusterRole, metadata: {" + defaults + "]}}"},
		{"edited", "{" + rbac + "kind: ClusterRole, metadata: {" + defaults + ", {manager: kubectl}]}}"},
		{"added", "{" + rbac + "kind: ClusterRoleBinding, subjects: [{kind: ServiceAccount, name: mine}]}"},
		{"binding", "{" + rbac + "kind: ClusterRoleBinding, metadata: {" + defaults + "]}, subjects: [{kind: ServiceAccount, name: job}]}"},
		{"class", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}"},
		{"job", account + "job}}"},
		{"mine", account + "mine}}"},
	} {
		stored = append(stored, etcd.Entry{Key: "/a/" + object[0], Value: framework.Must(yaml.YAMLToJSON([]byte(object[1])))(t)})
	}
	now := metav1.NewTime(time.Unix(1800000000, 0))
	var keys []string
	uids := map[string]bool{"old": true}
	for _, e := range framework.Must(pick(stored, "/a").renew("/b", now))(t) {
		keys = append(keys, e.Key)
		object := framework.Must(decode(e.Value))(t)
		if uids[string(object.GetUID())] || !object.GetCreationTimestamp().Time.Equal(now.Time) {
			t.Errorf("%s has the UID %s, from %s", e.Key, object.GetUID(), object.GetCreationTimestamp())
		}
		uids[string(object.GetUID())] = true
	}
	if !slices.Equal(keys, []string{"/b/role", "/b/binding", "/b/job"}) {
		t.Error(keys)
	}
}
