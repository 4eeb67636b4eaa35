package plan

import (
	"strings"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The files that AddEtcdClient adds.
const (
	EtcdCAFile     = "etcd-ca.crt"
	EtcdClientFile = "etcd-client.pem"
)

// AddEtcdClient adds the files with which a server reaches the cluster's etcd, and returns where that is:
// one URL, or several with commas between.
func (c Cluster) AddEtcdClient(files workload.Files, id pki.Identity) (endpoint string) {
	if own := c.Spec.Etcd.Unmanaged; own != nil {
		files[EtcdCAFile] = workload.Static(c.Inputs.EtcdCA)
		files[EtcdClientFile] = workload.Reloaded(c.Inputs.EtcdClient.PEM())
		return strings.Join(clusterspec.EtcdEndpoints(own), ",")
	}
	files[EtcdCAFile] = workload.Static(c.PKI.Trust(pki.EtcdCA))
	files[EtcdClientFile] = c.Certificate(id)
	return c.Topology.Internal[EtcdPort()].URL()
}

// SharedEtcdPrefix lets several clusters share the user's etcd.
func (c Cluster) SharedEtcdPrefix() string { return "/hangar/" + c.Spec.Hangar.ID }

// EtcdFlags go with the files of AddEtcdClient.
func EtcdFlags(endpoint, prefix string) workload.Flags {
	return workload.Flags{
		"etcd-servers":  endpoint,
		"etcd-prefix":   prefix,
		"etcd-cafile":   workload.File(EtcdCAFile),
		"etcd-certfile": workload.File(EtcdClientFile),
		"etcd-keyfile":  workload.File(EtcdClientFile),
	}
}
