package components

import (
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"
)

// hasOwnNetwork reports whether the nodes run Hangar's pod network.
func (c cluster) hasOwnNetwork() bool { return clusterspec.HasPodNetwork(c.Spec, c.Release) }

func (c cluster) hasOVN() bool { return clusterspec.WantsOVN(&c.Spec.Hangar.HangarSpec) }

// addNetwork sets the network operator up for Hangar's pod network, for OVN-Kubernetes or for the user's own.
func (c cluster) addNetwork(g *openshift.Guest) {
	settings := c.operatorSettings().Network
	if c.hasOVN() {
		ovn := openshift.OVN{
			ClusterID:   c.Spec.ClusterID,
			API:         c.Networks().Advertised,
			CA:          c.PKI.Trust(pki.ServingCA),
			Audience:    c.Spec.IssuerURL,
			Release:     c.Release.Image,
			TokenMinter: c.Release.Images[release.TokenMinterImage],
		}
		if c.tellsOpenStack() {
			ovn.CloudCredentials = c.cloudCredentials()
		}
		ovn.AddTo(g)
	} else {
		settings.OVN = openshift.OVNSettings{}
	}
	if c.hasOwnNetwork() {
		settings.NoMultus = true
		g.Others = append(g.Others, addons.PodNetworkRights()...)
	}
	g.Others = append(g.Others, settings.Object())
}
