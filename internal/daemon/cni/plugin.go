//go:build linux

// Package cni is the CNI plugin of a node that has none of the standard ones, such as Flatcar. It does for Hangar's pod
// network what ptp, host-local, portmap and loopback do together.
package cni

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"
)

// The names that the plugin goes by. A container runtime calls the second for every pod.
const (
	Plugin   = "hangar"
	Loopback = "loopback"
)

// Config is the plugin's entry in a network's list.
type Config struct {
	Type string `json:"type"`
	MTU  int    `json:"mtu,omitempty"`
	// Ranges are the node's. A pod gets an address of each.
	Ranges       []netip.Prefix  `json:"ranges"`
	Capabilities map[string]bool `json:"capabilities"`
}

// A request is what the runtime makes of a Config for one pod.
type request struct {
	Config
	Version string `json:"cniVersion"`
	Runtime struct {
		HostPorts []hostPort `json:"portMappings"`
	} `json:"runtimeConfig"`
}

// Answer handles the call that this process's environment and standard input describe.
func Answer() error {
	// A runtime checks a network only to log what it finds.
	calls := skel.CNIFuncs{Add: add, Del: remove, Check: func(*skel.CmdArgs) error { return nil }}
	if failure := skel.PluginMainFuncsWithError(calls, version.PluginSupports("0.3.0", "0.3.1", "0.4.0", "1.0.0"), ""); failure != nil {
		return errors.Join(failure, failure.Print())
	}
	return nil
}

// shortID fits into the name of a link or a chain.
func shortID(args *skel.CmdArgs) string {
	return fmt.Sprintf("%.5x", sha256.Sum256([]byte(args.ContainerID)))
}

func add(args *skel.CmdArgs) error {
	var r request
	if err := json.Unmarshal(args.StdinData, &r); err != nil {
		return err
	}
	pod, err := openSandbox(args.Netns)
	if err != nil {
		return err
	}
	defer pod.close()
	result := &current.Result{
		CNIVersion: current.ImplementedSpecVersion,
		Interfaces: []*current.Interface{{Name: args.IfName, Sandbox: args.Netns}},
	}
	if r.Type == Loopback {
		return errors.Join(pod.raiseLoopback(), types.PrintResult(result, r.Version))
	}
	addresses, err := pod.connect(shortID(args), args.IfName, r.Config)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if err := publish(shortID(args), address, r.Runtime.HostPorts); err != nil {
			return fmt.Errorf("publishing the pod's host ports: %w", err)
		}
		result.IPs = append(result.IPs, &current.IPConfig{Interface: new(0), Address: *alone(address)})
	}
	return types.PrintResult(result, r.Version)
}

// remove is also called after an add that failed, and again after it has succeeded.
func remove(args *skel.CmdArgs) error {
	var r request
	if err := json.Unmarshal(args.StdinData, &r); err != nil {
		return err
	}
	if r.Type == Loopback {
		return nil
	}
	for _, pods := range r.Ranges {
		if err := unpublish(shortID(args), pods.Addr(), r.Runtime.HostPorts); err != nil {
			return fmt.Errorf("closing the pod's host ports: %w", err)
		}
	}
	return disconnect(shortID(args))
}
