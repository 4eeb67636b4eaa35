package system

import (
	"path"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	. "github.com/hangar-project/hangar/test/framework"
)

// UIDs has that of every object in a cluster, by resource and name. It leaves out the kinds that come and go by themselves.
func UIDs(t testing.TB, guest Kubectl) map[string]types.UID {
	t.Helper()
	uids, objects := map[string]types.UID{}, Must(metadata.NewForConfig(guest.Config(t)))(t)
	for _, list := range Must(guest.Clientset(t).Discovery().ServerPreferredResources())(t) {
		for _, r := range list.APIResources {
			if !slices.Contains(r.Verbs, "watch") || slices.Contains([]string{"events", "leases", "certificatesigningrequests"}, r.Name) {
				continue
			}
			resource := Must(schema.ParseGroupVersion(list.GroupVersion))(t).WithResource(r.Name)
			for _, item := range Must(objects.Resource(resource).List(t.Context(), metav1.ListOptions{}))(t).Items {
				uids[path.Join(resource.GroupResource().String(), item.Namespace, item.Name)] = item.UID
			}
		}
	}
	return uids
}

// RequireUIDs requires a cluster to have each of those objects still.
func RequireUIDs(t testing.TB, guest Kubectl, before map[string]types.UID) {
	t.Helper()
	now := UIDs(t, guest)
	for name, uid := range before {
		if now[name] != uid {
			t.Errorf("%s had the UID %s, and has %q", name, uid, now[name])
		}
	}
	if t.Logf("%d objects compared", len(before)); len(before) < 100 {
		t.Error("even a new cluster has more")
	}
}
