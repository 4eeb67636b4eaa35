//go:build linux

package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/daemon/nodeagent"
)

func nodeLogsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logs NODE [agent|kubelet|containerd]",
		Short:   "Print a local node's log",
		Long:    "Print the log of a local node's agent, kubelet or containerd. It also works while the node or Hangar is down.",
		Example: "  hangar node logs demo-x7k2p kubelet",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, component := args[0], append(args, "agent")[1]
			onDisk, known := map[string]string{"agent": "", "kubelet": nodeagent.KubeletLog, "containerd": localnode.ContainerdLog}[component]
			if !known {
				return misuse("%q is not agent, kubelet or containerd", component)
			}
			cluster, err := findLocalNode(node)
			if err != nil {
				return err
			}
			var log *os.File
			if onDisk == "" {
				log, err = os.Open(cluster.Log(node))
			} else {
				log, err = cluster.OpenOnDisk(node, onDisk, os.O_RDONLY)
			}
			if err != nil {
				return fmt.Errorf("the %s of %s has no log: %w", component, node, err)
			}
			defer log.Close()
			_, err = io.Copy(cmd.OutOrStdout(), log)
			return err
		},
	}
}

func findLocalNode(name string) (localnode.Cluster, error) {
	h, err := home.FromEnv()
	if err != nil {
		return localnode.Cluster{}, err
	}
	clusters, err := localnode.Clusters(h)
	if err != nil {
		return localnode.Cluster{}, err
	}
	for _, cluster := range clusters {
		nodes, _ := cluster.AllNodes() // another cluster's damage is no reason to fail
		if _, found := nodes[name]; found {
			return cluster, nil
		}
	}
	return localnode.Cluster{}, fmt.Errorf("there is no local node %s\n  `kubectl get nodes` lists a cluster's", name)
}
