package plan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Workers is what the nodes of every pool are told of their cluster.
func (c Cluster) Workers(podNetwork bool) ignition.Cluster {
	nets := c.Networks()
	published := c.Topology.Published
	workers := ignition.Cluster{
		API:                published[APIPort()].String(),
		Konnectivity:       published[KonnectivityPort()].String(),
		Ignition:           published[IgnitionPort()].String(),
		Readdressed:        c.Topology.Readdressed,
		Advertised:         nets.Advertised,
		Tunnel:             nets.Tunnel(),
		DNS:                nets.DNS(),
		APIByName:          slices.Contains(c.Topology.ByName, APIPort().String()),
		KonnectivityByName: slices.Contains(c.Topology.ByName, KonnectivityPort().String()),
		ServingCA:          c.TrustFor(published[APIPort()].Host),
		ClientCA:           c.PKI.Trust(pki.ComponentCA),
		PullSecret:         c.Inputs.PullSecret,
		SSHKeys:            ignition.SSHKeys(string(c.Inputs.SSHKey)),
		Mirrors:            clusterspec.Mirrors(&c.Spec.ClusterSettings),
		TrustBundle:        c.TrustBundle(),
		Proxy:              c.WorkerProxy(),
		TokenKeyChanges:    c.PKI.TokenKeyChanges,
	}
	if c.extension().NetworkOperator {
		workers.RunsOperators = true
		// Monitoring asks the cluster for the certificates that it shows to kubelets.
		workers.ClientCA = c.PKI.Trust(pki.ComponentCA, pki.ClientRequestCA)
	}
	if c.PKI.Replaced() {
		workers.Issuer = c.PKI.Authorities[pki.ClientRequestCA].Cert
	}
	if podNetwork {
		workers.PodNetwork = nets.Pods
		workers.AlwaysTunnel = c.Spec.Hangar.Encapsulation == v1beta1.EncapsulateAlways
	}
	return workers
}

// TrustBundle has the CAs that the spec adds to the usual ones, or is nil.
func (c Cluster) TrustBundle() (cas []byte) {
	for _, bundle := range [][]byte{c.Inputs.TrustBundle, c.Inputs.ProxyCA} {
		if len(bundle) > 0 {
			cas = slices.Concat(cas, bytes.TrimSpace(bundle), []byte("\n"))
		}
	}
	return cas
}

// WorkerProxy is the proxy that workers use, if any.
func (c Cluster) WorkerProxy() ignition.Proxy {
	nets := c.Networks()
	published := c.Topology.Published
	proxy := c.Spec.Proxy()
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		return ignition.Proxy{}
	}
	// Workers reach their control plane directly.
	except := []string{
		"localhost", "127.0.0.1", ".svc", ".cluster.local", nets.Advertised.Addr().String(), published[APIPort()].Host,
		published[IgnitionPort()].Host,
	}
	except = append(except, cidrs.Strings(slices.Concat(nets.Pods, nets.Services, nets.Machines))...)
	for host := range strings.SplitSeq(proxy.NoProxy, ",") {
		host = strings.TrimSpace(host)
		if host != "" {
			except = append(except, host)
		}
	}
	slices.Sort(except)
	return ignition.Proxy{HTTP: proxy.HTTPProxy, HTTPS: proxy.HTTPSProxy, Except: slices.Compact(except)}
}
