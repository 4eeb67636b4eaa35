package plan

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	datastore "github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func etcdPort(name string) workload.PortID {
	return workload.PortID{Workload: v1beta1.Etcd, Port: name}
}

// maxEtcdQuota is the largest store that etcd's makers advise.
const maxEtcdQuota = 8 << 30

// etcd holds the cluster's objects.
func etcd() Component {
	return Component{
		Wanted: ManagesEtcd,
		Needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			volume := clusterspec.EtcdVolume(&spec.ClusterSettings)
			return workload.Needs{
				Listeners: []workload.Listener{
					{PortID: etcdPort("client"), Usual: 2379},
					{PortID: etcdPort("peer"), Usual: 2380},
					{PortID: etcdPort("health"), Usual: 2381},
				},
				Volumes: []workload.Volume{
					{
						Workload:     v1beta1.Etcd,
						Size:         *volume.Size,
						StorageClass: volume.StorageClassName,
						Replicas:     wantedReplicas(spec),
					},
				},
			}
		},
		Certificates: func(c Cluster) []pki.Request {
			members := c.etcdMembers("client", func(_ int, a workload.Address) string { return a.Host })
			return []pki.Request{
				{
					Identity:  pki.Etcd,
					Authority: pki.EtcdCA,
					Hosts:     append(members, c.Topology.Internal[etcdPort("client")].Host),
				},
				{Identity: pki.EtcdPeer, Authority: pki.EtcdPeerCA, User: "etcd-peer", Hosts: members},
				{Identity: pki.APIServerToEtcd, Authority: pki.EtcdCA, User: "kube-apiserver"},
			}
		},
		Workload: etcdWorkload,
	}
}

// ManagesEtcd reports whether Hangar runs the cluster's etcd.
func ManagesEtcd(spec *v1beta1.HostedControlPlaneSpec) bool {
	return spec.Etcd.ManagementType != v1beta1.Unmanaged
}

// EtcdPort is the one that etcd's clients call.
func EtcdPort() workload.PortID { return etcdPort("client") }

// Etcd returns how to reach the etcd that Hangar runs for a cluster.
func (c Cluster) Etcd() datastore.Access {
	return datastore.Access{
		Endpoint: c.Topology.Internal[EtcdPort()].URL(),
		CA:       c.PKI.Trust(pki.EtcdCA),
		Client:   c.PKI.Certificates[pki.APIServerToEtcd],
	}
}

// StoragePrefix is where the API server keeps its objects in that etcd.
func (c Cluster) StoragePrefix() string {
	prefix := cmp.Or(c.Tuning(v1beta1.KubeAPIServer).ExtraArgs["etcd-prefix"], "/kubernetes.io")
	return strings.TrimSuffix(path.Join("/", prefix), "/")
}

// etcdMembers describes one port of each member.
func (c Cluster) etcdMembers(port string, describe func(replica int, a workload.Address) string) (all []string) {
	for replica := range c.Replicas() {
		a := c.Topology.Replica[etcdPort(port)]
		a.Host = workload.ForReplica(a.Host, replica)
		all = append(all, describe(replica, a))
	}
	return all
}

func etcdWorkload(c Cluster) (workload.Workload, error) {
	const memberName = "etcd-" + workload.Ordinal
	flags := workload.Flags{
		"data-dir":              workload.DataDir,
		"log-level":             "warn",
		"enable-grpc-gateway":   workload.Bool(false),
		"health-address":        c.ListenAddress(etcdPort("health")).String(),
		"listen-client-urls":    c.ListenAddress(etcdPort("client")).URL(),
		"client-cert-auth":      workload.Bool(true),
		"trusted-ca-file":       workload.File("ca.crt"),
		"cert-file":             workload.File("serving.pem"),
		"key-file":              workload.File("serving.pem"),
		"listen-peer-urls":      c.ListenAddress(etcdPort("peer")).URL(),
		"peer-client-cert-auth": workload.Bool(true),
		"peer-trusted-ca-file":  workload.File("peer-ca.crt"),
		"peer-cert-file":        workload.File("peer.pem"),
		"peer-key-file":         workload.File("peer.pem"),
		"initial-cluster-token": c.Spec.Hangar.ID,
		"initial-cluster": strings.Join(c.etcdMembers("peer", func(replica int, a workload.Address) string {
			return workload.ForReplica(memberName, replica) + "=" + a.URL()
		}), ","),
	}
	c.addQuota(flags)
	if c.Replicas() == 1 {
		// A lone member elects itself at once, and each tick would only wake it.
		flags["heartbeat-interval"] = "500"
		flags["election-timeout"] = "2500"
	}
	w := workload.Workload{
		Name:      v1beta1.Etcd,
		Exclusive: true,
		Volume:    true,
		Ports: []workload.Port{
			c.Port(etcdPort("client"), append(c.aggregated(), v1beta1.KubeAPIServer, v1beta1.Etcd)...),
			c.Port(etcdPort("peer"), v1beta1.Etcd),
			c.Port(etcdPort("health")),
		},
		Files: workload.Files{
			"ca.crt":      workload.Static(c.PKI.Trust(pki.EtcdCA)),
			"peer-ca.crt": workload.Static(c.PKI.Trust(pki.EtcdPeerCA)),
			"serving.pem": c.Certificate(pki.Etcd),
			"peer.pem":    c.Certificate(pki.EtcdPeer),
		},
		Processes: []workload.Process{{
			Name:    v1beta1.Etcd,
			Program: c.Program(v1beta1.HangarProgram),
			Command: []string{"internal", "etcd"},
			Flags:   flags,
			ReplicaFlags: workload.Flags{
				"name":                        memberName,
				"advertise-client-urls":       c.Topology.Replica[etcdPort("client")].URL(),
				"initial-advertise-peer-urls": c.Topology.Replica[etcdPort("peer")].URL(),
			},
			Ready:     &workload.Probe{Port: "health", Path: health.ReadyPath},
			Live:      &workload.Probe{Port: "health", Path: health.LivePath},
			StopGrace: 15 * time.Second,
		}},
	}
	first := workload.ForReplica(memberName, 0)
	if c.Topology.MaxReplicas > 1 {
		c.addJoining(flags, w.Files, first)
	}
	if c.Restore.Step == "" {
		return w, nil
	}
	c.Restore.Receiver = first
	order, err := statefile.Encode(c.Restore)
	w.Files[datadir.RestoreOrderFile] = workload.Reloaded(order)
	flags["restore"] = workload.File(datadir.RestoreOrderFile)
	return w, err
}

// addQuota leaves room on a volume that is no larger than the spec says. On a shared disk that size is the quota itself.
func (c Cluster) addQuota(flags workload.Flags) {
	const name = "quota-backend-bytes"
	size := clusterspec.EtcdVolume(&c.Spec.ClusterSettings).Size.Value()
	flags[name] = workload.Int(min(size, maxEtcdQuota))
	if _, own := c.Tuning(v1beta1.Etcd).ExtraArgs[name]; c.Topology.SizedVolumes && !own {
		flags["quota-limit"] = flags[name]
		flags[name] = workload.Int(min(datastore.QuotaFor(size), maxEtcdQuota))
	}
}

// addJoining has members find their own way in, so that a cluster can grow and replace one that lost its data.
func (c Cluster) addJoining(flags workload.Flags, files workload.Files, founder string) {
	if c.Used || c.Restore.Step != "" {
		founder = ""
	}
	files["founder"] = workload.Reloaded([]byte(founder))
	files["client.pem"] = c.Certificate(pki.APIServerToEtcd)
	flags["join"] = c.Topology.Internal[etcdPort("client")].URL()
	flags["join-credential"] = workload.File("client.pem")
	flags["join-founder"] = workload.File("founder")
	delete(flags, "initial-cluster")
	// A member calls from its pod's address, which its name does not lead to. Only members have certificates of the
	// peers' CA.
	flags["peer-skip-client-san-verification"] = workload.Bool(true)
}
