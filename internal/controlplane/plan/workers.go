package plan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Workers is what the nodes of every pool are told of their cluster.
func (c Cluster) Workers(podNetwork bool) ignition.Cluster {
	nets, published := c.networks(), c.Topology.Published
	workers := ignition.Cluster{
		API: published[APIPort()].String(), Konnectivity: published[KonnectivityPort()].String(), Ignition: published[IgnitionPort()].String(),
		Advertised: nets.Advertised, Tunnel: nets.Tunnel(), DNS: nets.DNS(),
		APIByName: slices.Contains(c.Topology.ByName, APIPort().String()), KonnectivityByName: slices.Contains(c.Topology.ByName, KonnectivityPort().String()),
		ServingCA: c.trustFor(published[APIPort()].Host), ClientCA: c.PKI.Trust(pki.ComponentCA),
		PullSecret: c.Inputs.PullSecret, SSHKeys: ignition.SSHKeys(string(c.Inputs.SSHKey)), Mirrors: resolve.Mirrors(&c.Spec.ClusterSettings),
		TrustBundle: c.trustBundle(), Proxy: c.proxy(), TokenKeyChanges: c.PKI.TokenKeyChanges,
	}
	if c.PKI.Replaced() {
		workers.Issuer = c.PKI.Authorities[pki.ClientRequestCA].Cert
	}
	if podNetwork {
		workers.PodNetwork = nets.Pods
	}
	return workers
}

// OpenShiftWorkers is the rest of that for a pool with an OpenShift release, which is named by digest.
func (c Cluster) OpenShiftWorkers(release string) *ignition.OpenShift {
	return &ignition.OpenShift{Release: release[strings.LastIndex(release, "@")+1:], Cluster: c.openShiftConfig(), Gates: c.ownGates()}
}

// trustBundle has the CAs that the spec adds to the usual ones, or is nil.
func (c Cluster) trustBundle() (cas []byte) {
	for _, bundle := range [][]byte{c.Inputs.TrustBundle, c.Inputs.ProxyCA} {
		if len(bundle) > 0 {
			cas = slices.Concat(cas, bytes.TrimSpace(bundle), []byte("\n"))
		}
	}
	return cas
}

func (c Cluster) proxy() ignition.Proxy {
	nets, published, proxy := c.networks(), c.Topology.Published, c.Spec.Proxy()
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		return ignition.Proxy{}
	}
	// Workers reach their control plane directly.
	except := []string{"localhost", "127.0.0.1", ".svc", ".cluster.local", nets.Advertised.Addr().String(), published[APIPort()].Host, published[IgnitionPort()].Host}
	except = append(except, resolve.PrefixTexts(slices.Concat(nets.Pods, nets.Services, nets.Machines))...)
	for host := range strings.SplitSeq(proxy.NoProxy, ",") {
		if host = strings.TrimSpace(host); host != "" {
			except = append(except, host)
		}
	}
	slices.Sort(except)
	return ignition.Proxy{HTTP: proxy.HTTPProxy, HTTPS: proxy.HTTPSProxy, Except: slices.Compact(except)}
}
