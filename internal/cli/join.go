//go:build linux

package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os/user"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/internal/daemon/nodeagent"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

func joinCommand() *cobra.Command {
	var o nodeagent.Options
	var file string
	var addresses []string
	cmd := &cobra.Command{
		Use:   "join --ignition FILE",
		Short: "Make this Linux machine a worker",
		Long: `Check this machine, fetch its configuration, start the kubelet, and wait until the node is Ready. It needs
root, and containerd or CRI-O. Where there is no systemd, the kubelet runs for as long as this command.`,
		Example: "  hangar create ignition --nodepool demo | ssh root@worker hangar join --ignition -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Name != "" && len(validation.IsDNS1123Subdomain(o.Name)) > 0 {
				return misuse("--node-name: %q is not a DNS name in lower case", o.Name)
			}
			if o.Timeout <= 0 {
				return misuse("--timeout must be more than 0")
			}
			for _, text := range addresses {
				address, err := netip.ParseAddr(text)
				if err != nil {
					return misuse("--node-ip: %q is not an IP address", text)
				}
				o.Addresses = append(o.Addresses, address)
			}
			if _, err := user.Lookup(o.SSHUser); err != nil && cmd.Flags().Changed("ssh-user") {
				return misuse("--ssh-user: this machine has no user %q", o.SSHUser)
			}
			if file == "-" {
				file = "standard input"
				o.UserData, err = userfile.ReadFrom(cmd.InOrStdin())
			} else {
				o.UserData, err = userfile.Read(file)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			o.Progress = p.step
			o.Warn = func(text string) { p.warn("%s", text) }
			o.Joined = func(text string) { p.done("%s", text) }
			o.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if err = nodeagent.Join(cmd.Context(), o); errors.Is(err, nodeagent.ErrUserData) {
				return fmt.Errorf("%s: %w", file, err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&file, "ignition", "", "the `file` with the pool's user data, or - for standard input")
	flags.StringVar(&o.Name, "node-name", "", "the node's name (default: the one in the user data, else the host name)")
	flags.StringSliceVar(&addresses, "node-ip", nil,
		"the node's address, or one of each IP family (default: the one on the default route)")
	flags.StringVar(&o.SSHUser, "ssh-user", ignition.SSHUser, "who gets the cluster's SSH keys")
	flags.DurationVar(&o.Timeout, "timeout", 5*time.Minute, "how long to wait for the configuration, and then for the node")
	_ = cmd.MarkFlagRequired("ignition")
	return cmd
}

func leaveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "leave",
		Short: "Remove this machine from its cluster",
		Long: `Undo "hangar join": stop the kubelet, delete the Node, remove its pods, and put back the files that were
replaced. The pods are not evicted first; "kubectl drain" does that.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			joined, err := nodeagent.Leave(cmd.Context(), p.step, func(text string) { p.warn("%s", text) })
			if err == nil && joined {
				p.done("this machine has left its cluster")
			} else if err == nil {
				p.done("this machine has joined no cluster")
			}
			return err
		},
	}
}
