package plan

import (
	"maps"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// controllerManager runs Kubernetes' own controllers.
func controllerManager() Component {
	return apiClient{
		name:      v1beta1.KubeControllerManager,
		usualPort: 10257,
		client:    pki.ControllerManager,
		serving:   pki.ControllerManagerServing,
		add: func(c Cluster, p *workload.Process, files workload.Files) error {
			files["service-account.key"] = workload.Static(c.signingKey())
			maps.Copy(p.Flags, workload.Flags{
				"controllers":                      c.controllers(),
				"use-service-account-credentials":  workload.Bool(true),
				"service-account-private-key-file": workload.File("service-account.key"),
				"root-ca-file":                     workload.File("ca.crt"),
				"flex-volume-plugin-dir":           workload.SocketDir + "/flex",
				// At the default rate, starting the controllers takes over five seconds.
				"kube-api-qps":   "200",
				"kube-api-burst": "400",
			})
			c.addSigners(p.Flags, files)
			c.addNodeRanges(p.Flags)
			if configure := c.extension().ConfigureControllerManager; configure != nil {
				return configure(c, p, files)
			}
			return nil
		},
	}.component()
}

// addSigners gives the controller manager only the two CAs that sign on request.
func (c Cluster) addSigners(flags workload.Flags, files workload.Files) {
	for signer, authority := range map[string]pki.Authority{
		"kube-apiserver-client": pki.ClientRequestCA,
		"kubelet-client":        pki.ClientRequestCA,
		"kubelet-serving":       pki.KubeletServingCA,
	} {
		name := string(authority) + "-ca.pem"
		ca := c.PKI.Authorities[authority]
		files[name] = workload.Reloaded(ca.PEM())
		flags["cluster-signing-"+signer+"-cert-file"] = workload.File(name)
		flags["cluster-signing-"+signer+"-key-file"] = workload.File(name)
	}
}

// controllers are all that a cluster needs. The management API has no workers, and only has to finish deletions.
func (c Cluster) controllers() string {
	if !takesWorkers(c.Spec) {
		return "namespace-controller,garbage-collector-controller"
	}
	return "*,bootstrapsigner,tokencleaner"
}

// AllocatesNodeRanges reports whether the controller manager gives each node its pod range.
func (c Cluster) AllocatesNodeRanges() bool {
	// A network operator gives out the nodes' ranges themselves.
	own := clusterspec.BringsOwnNetwork(&c.Spec.ClusterSettings) || clusterspec.WantsOVN(&c.Spec.Hangar.HangarSpec) ||
		c.extension().NetworkOperator && !slices.Contains(c.Release.Capabilities, addons.PodNetwork)
	return c.Spec.Networking.AllocateNodeCIDRs == "Enabled" || takesWorkers(c.Spec) && !own
}

func (c Cluster) addNodeRanges(flags workload.Flags) {
	if !c.AllocatesNodeRanges() {
		return
	}
	nets := c.Networks()
	flags["allocate-node-cidrs"] = workload.Bool(true)
	flags["cluster-cidr"] = cidrs.Join(nets.Pods)
	flags["service-cluster-ip-range"] = cidrs.Join(nets.Services)
	for i, pods := range nets.Pods {
		family := "ipv6"
		if pods.Addr().Is4() {
			family = "ipv4"
		}
		flags["node-cidr-mask-size-"+family] = workload.Int(nets.NodePrefixes[i])
	}
}
