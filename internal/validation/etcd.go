package validation

import (
	"cmp"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func validateEtcdEndpoints(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	if spec.Etcd.Unmanaged == nil {
		return
	}
	for i, endpoint := range clusterspec.EtcdEndpoints(spec.Etcd.Unmanaged) {
		// The URL is not quoted, since it may hold a password.
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" || u.Hostname() == "" {
			found.Add("spec.etcd.unmanaged.endpoint", fmt.Sprintf("entry %d is not an https URL", i+1),
				"write them as in https://a.example.com:2379,https://b.example.com:2379")
		}
	}
}

// SettingsChange refuses a change of settings after which the API server would start on an empty part of etcd.
func SettingsChange(before, after clusterspec.Settings) (found problem.List) {
	was := before.StoragePrefix()
	want := after.StoragePrefix()
	if was.Value == want.Value {
		return nil
	}
	fix := "remove the flag"
	if was.Value != "" {
		fix = fmt.Sprintf("set etcd-prefix to %q again", was.Value)
	}
	found.Add(cmp.Or(want.Field, "spec.hangar.components"), "with another etcd-prefix the cluster would be empty", fix)
	return found
}

func validateStorage(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	if size := clusterspec.EtcdVolume(&spec.ClusterSettings).Size; size.Cmp(resource.MustParse("16Mi")) < 0 {
		found.Add("spec.etcd.managed.storage.persistentVolume.size", size.String()+" is too small for etcd",
			"give it at least 16Mi; the default is 8Gi")
	}
}
