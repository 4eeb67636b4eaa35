package nodeagent

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/internal/daemon/cni"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

const (
	// cniFile sorts before the sample networks that container runtimes come with.
	cniFile = "05-hangar.conflist"
	// leaseDir is emptied by a reboot, as the pods are.
	leaseDir = "/run/hangar-pod-addresses"
	// ownPlugin is what the container runtime calls on a machine that lacks the standard plugins.
	ownPlugin = "#!/bin/sh\nexec " + ignition.AgentProgram + " internal cni\n"
)

func (d Disk) hasPlugin(r containerRuntime, name string) bool {
	return slices.ContainsFunc(r.cniBinDirs, func(dir string) bool { return d.exists(path.Join(dir, name)) })
}

// needsOwnPlugin stays true once that is in use, since the standard ones would not know which addresses it gave out.
func (d Disk) needsOwnPlugin(r containerRuntime) bool {
	lacks := func(name string) bool { return !d.hasPlugin(r, name) }
	return !lacks(cni.Plugin) || slices.ContainsFunc([]string{cni.Loopback, "ptp", "host-local", "portmap"}, lacks)
}

// configureCNI joins each pod to its node by a link of its own. With no bridge, all its packets pass kube-proxy's rules.
func (d Disk) configureCNI(r containerRuntime, node *corev1.Node) error {
	plugins := standardPlugins(node)
	if d.needsOwnPlugin(r) {
		if err := d.installOwnPlugin(r); err != nil {
			return err
		}
		plugins = []any{cni.Config{Type: cni.Plugin, MTU: mtu(node), Ranges: podRanges(node), Capabilities: hostPorts()}}
	}
	config, err := json.MarshalIndent(struct {
		Version string `json:"cniVersion"`
		Name    string `json:"name"`
		Plugins []any  `json:"plugins"`
	}{"0.4.0", "hangar", plugins}, "", "  ")
	if err != nil {
		return err
	}
	return d.write(path.Join(r.cniConfig, cniFile), 0o644, config)
}

func (d Disk) installOwnPlugin(r containerRuntime) error {
	for _, name := range []string{cni.Plugin, cni.Loopback} {
		if d.hasPlugin(r, name) {
			continue
		}
		if err := d.write(path.Join(r.cniBinDirs[0], name), 0o755, []byte(ownPlugin)); err != nil {
			return err
		}
	}
	return nil
}

func (d Disk) removeCNI(r containerRuntime) error {
	err := errors.Join(os.RemoveAll(d.path(path.Join(r.cniConfig, cniFile))), os.RemoveAll(d.path(leaseDir)))
	for _, name := range []string{cni.Plugin, cni.Loopback} {
		at := d.path(path.Join(r.cniBinDirs[0], name))
		if content, _ := os.ReadFile(at); string(content) == ownPlugin {
			err = errors.Join(err, os.Remove(at))
		}
	}
	return err
}

func hostPorts() map[string]bool { return map[string]bool{"portMappings": true} }

func standardPlugins(node *corev1.Node) []any {
	type subnet struct {
		Subnet netip.Prefix `json:"subnet"`
	}
	type route struct {
		To netip.Prefix `json:"dst"`
	}
	type ipam struct {
		Type    string     `json:"type"`
		DataDir string     `json:"dataDir"`
		Ranges  [][]subnet `json:"ranges"`
		Routes  []route    `json:"routes"`
	}
	type plugin struct {
		Type         string          `json:"type"`
		MTU          int             `json:"mtu,omitempty"`
		IPAM         *ipam           `json:"ipam,omitempty"`
		Capabilities map[string]bool `json:"capabilities,omitempty"`
	}
	addresses := &ipam{Type: "host-local", DataDir: leaseDir}
	for _, pods := range podRanges(node) {
		addresses.Ranges = append(addresses.Ranges, []subnet{{pods}})
		addresses.Routes = append(addresses.Routes, route{netip.PrefixFrom(pods.Addr(), 0).Masked()})
	}
	return []any{plugin{Type: "ptp", MTU: mtu(node), IPAM: addresses}, plugin{Type: "portmap", Capabilities: hostPorts()}}
}

// mtu is that of the interface with the node's address, or 0.
func mtu(node *corev1.Node) int {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			ip, _, _ := strings.Cut(a.String(), "/")
			if slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}) {
				return i.MTU
			}
		}
	}
	return 0
}
