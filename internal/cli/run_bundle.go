package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/olm"
	"github.com/hangar-project/hangar/internal/olm/catalog"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// bundleOptions are those that installing and upgrading share.
type bundleOptions struct {
	where                                 operatorTarget
	reading                               catalogFlags
	request                               olm.Request
	pullSecretName, caSecret, serverImage string
}

func (o *bundleOptions) command(
	cmd *cobra.Command, outcome string, act func(*olm.Cluster, context.Context, olm.Request) (string, error),
) *cobra.Command {
	o.where.addFlags(cmd)
	o.reading.addCatalogFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.pullSecretName, "pull-secret-name", "", "a Secret in the operator's namespace with registry credentials")
	flags.StringVar(&o.caSecret, "ca-secret-name", "",
		"a Secret there whose key cert.pem has additional CAs to trust for registries")
	flags.StringVar(&o.serverImage, "server-image", "",
		"Hangar's image, for a catalog that is served inside the cluster (default: the installed one)")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.where.run(cmd, func(ctx context.Context, site *operatorSite, p *progress) error {
			var own registry.Options
			err := errors.Join(
				site.secret(ctx, "--pull-secret-name", o.pullSecretName, corev1.DockerConfigJsonKey,
					func(data []byte) (err error) {
						own.Credentials, err = registry.ParseCredentials(data)
						return err
					}),
				site.secret(ctx, "--ca-secret-name", o.caSecret, "cert.pem", func(data []byte) error {
					own.TrustBundle = data
					return pki.CheckCertificates(data)
				}),
			)
			if err != nil {
				return err
			}
			r := o.request
			if r.Reader, err = o.reading.reader(site.registry.With(own), p); err != nil {
				return err
			}
			defer r.Reader.Registry.Close()
			r.Bundle = args[0]
			r.Mode = catalog.Mode(o.reading.mode)
			r.PullSecret = o.pullSecretName
			site.ServerImage = cmp.Or(o.serverImage, site.ServerImage)
			name, err := act(&site.Cluster, ctx, r)
			if err == nil {
				p.done(outcome, name, site.Namespace)
			}
			return err
		})
	}
	return cmd
}

func runBundleCommand() *cobra.Command {
	o := &bundleOptions{}
	var installMode string
	cmd := o.command(&cobra.Command{
		Use:   "bundle IMAGE|DIR",
		Short: "Install an operator from its bundle, through OLM",
		Long: `Install an operator from its bundle, through OLM, and wait until it runs. A hosted cluster's catalog is served
from the management side. If it is interrupted, run it again to resume.`,
		Example: "  hangar run bundle registry.example.com/memcached-bundle:v1 --cluster demo\n" +
			"  hangar run bundle ./bundle --cluster demo -n operators --install-mode OwnNamespace",
		PreRunE: func(*cobra.Command, []string) (err error) {
			if o.request.InstallMode, err = olm.ParseInstallMode(installMode); err != nil {
				return misuse("--install-mode: %w", err)
			}
			return nil
		},
	}, "%s runs in %s", (*olm.Cluster).Install)
	cmd.Flags().StringVar(&o.request.Index, "index-image", "", "an index to add the bundle to, which has what it depends on")
	cmd.Flags().StringVar(&installMode, "install-mode", "",
		"AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME (default: the first that it supports)")
	return cmd
}

func runBundleUpgradeCommand() *cobra.Command {
	return new(bundleOptions).command(&cobra.Command{
		Use:   "bundle-upgrade IMAGE|DIR",
		Short: "Upgrade an installed operator to a bundle",
		Long: `Upgrade an operator to a bundle, and wait until that runs. It may have come from "hangar run bundle", from
operator-sdk or from an index image. If the upgrade fails, the earlier version and its catalog are put back.`,
		Example: "  hangar run bundle-upgrade registry.example.com/memcached-bundle:v2 --cluster demo",
	}, "upgraded to %s in %s", (*olm.Cluster).Upgrade)
}
