package plan

import (
	"strings"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const etcdCAFile, etcdClientFile = "etcd-ca.crt", "etcd-client.pem"

// addEtcdClient adds the files with which a server reaches the cluster's etcd, and returns where that is:
// one URL, or several with commas between.
func (c Cluster) addEtcdClient(files workload.Files, id pki.Identity) (endpoint string) {
	if own := c.Spec.Etcd.Unmanaged; own != nil {
		files[etcdCAFile], files[etcdClientFile] = workload.Static(c.Inputs.EtcdCA), workload.Reloaded(c.Inputs.EtcdClient.PEM())
		return strings.Join(resolve.EtcdEndpoints(own), ",")
	}
	files[etcdCAFile], files[etcdClientFile] = workload.Static(c.PKI.Trust(pki.EtcdCA)), c.certificate(id)
	return c.Topology.Internal[EtcdPort()].URL()
}

// ownPrefix lets several clusters share the user's etcd.
func (c Cluster) ownPrefix() string { return "/hangar/" + c.Spec.Hangar.ID }

func etcdFlags(endpoint, prefix string) workload.Flags {
	return workload.Flags{
		"etcd-servers": endpoint, "etcd-prefix": prefix,
		"etcd-cafile": workload.File(etcdCAFile), "etcd-certfile": workload.File(etcdClientFile), "etcd-keyfile": workload.File(etcdClientFile),
	}
}
