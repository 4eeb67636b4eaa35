package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

func (f *installFlags) changeAddressing(s *install.Settings) error {
	has, address := f.registryFlags.given, f.given.NodePortAddress
	if address != "" && f.given.LoadBalancers {
		return misuse("give only one of --external-api-server-address and --expose-through-load-balancer")
	}
	if address != "" && net.ParseIP(address) == nil && len(validation.IsDNS1123Subdomain(address)) > 0 {
		return misuse("--external-api-server-address: %q is not an IP address or a name in lower case, "+
			"such as nodes.example.com", address)
	}
	if has("external-api-server-address") || f.given.LoadBalancers {
		s.NodePortAddress = address
	}
	if has("expose-through-load-balancer") || address != "" {
		s.LoadBalancers = f.given.LoadBalancers
	}
	if has("probe-addresses") {
		s.SkipProbes = !f.probe
	}
	if f.readdress {
		s.Revision++
	}
	return nil
}

var errNoImage = misuse("name Hangar's image with --image; `hangar install image --to REPOSITORY` makes one")

func installCommand() *cobra.Command {
	var f installFlags
	var where kubernetesFlags
	var await bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "install --image IMAGE",
		Short: "Install or upgrade Hangar on a Kubernetes cluster",
		Long: `Install the CRDs, the operator and the gateway, into the namespace ` + kube.Namespace + `. Running it again changes
them in place. Each setting is remembered until it is given again; an empty value clears it.`,
		Example: "  hangar install --image $(hangar install image --to registry.example.com/hangar) --wait",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			// Wrong flags are reported even if there is no cluster.
			if err := f.change(&install.Settings{}); err != nil {
				return err
			}
			c, side, err := where.cluster()
			if err != nil {
				return err
			}

			s, err := install.ReadSettings(ctx, c)
			if err != nil {
				return err
			}
			if err := f.change(&s); err != nil {
				return err
			}
			if s.Image == "" {
				return errNoImage
			}
			announce(cmd.ErrOrStderr(), side)
			ensureInstallKey(&s.BackupRecipients, p)
			if err := c.Install(ctx, s); err != nil {
				return err
			}
			if await {
				ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
				defer cancel()
				if err := c.Await(ctx, p.step); err != nil {
					return fmt.Errorf("Hangar is installed, and does not run: %w", err)
				}
			}
			p.done("Hangar is installed in the namespace %s", kube.Namespace)
			return nil
		},
	}
	f.addInstallation(cmd)
	where.addKubeconfig(cmd)
	cmd.Flags().BoolVar(&f.readdress, "readdress-clusters", false,
		"move the clusters whose address Hangar chose to the present default; they keep it otherwise")
	cmd.Flags().BoolVar(&await, "wait", false, "wait until the operator runs, and fail as soon as it cannot start")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "the longest time to wait")
	cmd.AddCommand(installRenderCommand(), installImageCommand())
	return cmd
}

func installRenderCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "render --image IMAGE",
		Short: "Print what install would apply, with any credentials given",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s := install.Defaults()
			if err := f.change(&s); err != nil {
				return err
			}
			if s.Image == "" {
				return errNoImage
			}
			if len(s.BackupRecipients.Keys) == 0 {
				newProgress(cmd.ErrOrStderr()).warn("with no --backup-recipient, backups that name no recipient of " +
					"their own will fail")
			}
			var all []client.Object
			definitions, definitionsErr := kinds.Definitions()
			for _, d := range definitions {
				all = append(all, d)
			}
			objects, objectsErr := install.Objects(s)
			text, err := install.Render(append(all, objects...))
			if err := errors.Join(definitionsErr, objectsErr, err); err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	f.addInstallation(cmd)
	return cmd
}

func installImageCommand() *cobra.Command {
	var f registryFlags
	var destination string
	cmd := &cobra.Command{
		Use:   "image --to DESTINATION",
		Short: "Make an image of this hangar binary, and print its name by digest",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			to, err := parseDestination(destination)
			if err != nil {
				return err
			}
			client, err := f.client()
			if err != nil {
				return err
			}
			defer client.Close()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			stored, err := release.PushHangar(cmd.Context(), client, release.HangarFiles(), version.Get().Version, to, p.step)
			p.stop()
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), stored)
			}
			return err
		},
	}
	f.addFlags(cmd)
	cmd.Flags().StringVar(&destination, "to", "", "a repository or oci:DIR, with a tag unless that is to be the version")
	return cmd
}
