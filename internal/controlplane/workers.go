package controlplane

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/ignition"
	"github.com/hangar-project/hangar/internal/pki"
	"github.com/hangar-project/hangar/internal/resolve"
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
	}
	if c.PKI.Replaced() {
		workers.Issuer = c.PKI.Authorities[pki.ClientRequestCA].Cert
	}
	for _, bundle := range [][]byte{c.Inputs.TrustBundle, c.Inputs.ProxyCA} {
		if len(bundle) > 0 {
			workers.TrustBundle = slices.Concat(workers.TrustBundle, bytes.TrimSpace(bundle), []byte("\n"))
		}
	}
	if podNetwork {
		workers.PodNetwork = nets.Pods
	}
	if proxy := c.Spec.Proxy(); proxy.HTTPProxy != "" || proxy.HTTPSProxy != "" {
		// Workers reach their control plane directly.
		except := []string{"localhost", "127.0.0.1", ".svc", ".cluster.local", nets.Advertised.Addr().String(), published[APIPort()].Host, published[IgnitionPort()].Host}
		for _, p := range slices.Concat(nets.Pods, nets.Services, nets.Machines) {
			except = append(except, p.String())
		}
		for host := range strings.SplitSeq(proxy.NoProxy, ",") {
			if host = strings.TrimSpace(host); host != "" {
				except = append(except, host)
			}
		}
		slices.Sort(except)
		workers.Proxy = ignition.Proxy{HTTP: proxy.HTTPProxy, HTTPS: proxy.HTTPSProxy, Except: slices.Compact(except)}
	}
	return workers
}
