package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/olm/catalog"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// catalogFlags are those of each command that reads bundles and indexes.
type catalogFlags struct {
	registryFlags
	mode                         string
	skipTLS, skipVerify, useHTTP bool
}

func (f *catalogFlags) addCatalogFlags(cmd *cobra.Command) {
	f.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.mode, "mode", "",
		"semver orders a channel by version; replaces allows only the bundles' own edges (default: "+
			"replaces with an index, else semver)")
	flags.BoolVar(&f.skipTLS, "skip-tls", false, "both --skip-tls-verify and --use-http")
	flags.BoolVar(&f.skipVerify, "skip-tls-verify", false, "do not verify registries' TLS certificates")
	flags.BoolVar(&f.useHTTP, "use-http", false, "the same as --insecure")
}

// reader reaches registries with this machine's settings, then additional ones, then the flags'. The caller closes its
// client.
func (f *catalogFlags) reader(further registry.Options, p *progress) (catalog.Reader, error) {
	if mode := catalog.Mode(f.mode); mode != "" && mode != catalog.Semver && mode != catalog.Replaces {
		return catalog.Reader{}, misuse("--mode: %q is neither semver nor replaces", f.mode)
	}
	own, err := f.ownOptions()
	if err != nil {
		return catalog.Reader{}, err
	}
	options := own.With(further)
	if f.given("pull-secret") {
		options = options.With(registry.Options{Credentials: own.Credentials})
	}
	options.Insecure = options.Insecure || f.skipTLS || f.useHTTP
	options.SkipVerify = f.skipTLS || f.skipVerify
	client, err := registry.NewClient(options)
	return catalog.Reader{Registry: client, Progress: p.step}, err
}

func (f *catalogFlags) render(cmd *cobra.Command, sources []string) (*catalog.Catalog, error) {
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	reader, err := f.reader(registry.Options{}, p)
	if err != nil {
		return nil, err
	}
	defer reader.Registry.Close()
	return reader.Render(cmd.Context(), catalog.Mode(f.mode), sources...)
}

const sourcesHelp = `Each argument is a bundle or an index: an image, a bundle's directory, a file-based catalog's directory or
file, or an SQLite index's .db file. Their order does not matter.`

func catalogRenderCommand() *cobra.Command {
	var f catalogFlags
	var output format
	cmd := &cobra.Command{
		Use:     "render IMAGE|DIR...",
		Short:   "Print bundles and indexes as one file-based catalog",
		Long:    "Print bundles and indexes as one valid file-based catalog, by default as JSON.\n\n" + sourcesHelp,
		Example: "  hangar catalog render ./bundle-v1 ./bundle-v2 -o yaml > catalog.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := f.render(cmd, args)
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			output := cmp.Or(output, "json")
			for document := range c.Documents() {
				if output == "yaml" {
					fmt.Fprintln(out, "---")
				}
				if err := output.print(out, document); err != nil {
					return err
				}
			}
			return out.Flush()
		},
	}
	f.addCatalogFlags(cmd)
	output.addFlag(cmd)
	return cmd
}

func catalogServeCommand() *cobra.Command {
	var f catalogFlags
	var address string
	cmd := &cobra.Command{
		Use:   "serve IMAGE|DIR...",
		Short: "Serve bundles and indexes as a catalog, for OLM",
		Long: "Serve bundles and indexes over OLM's gRPC API, with health and reflection, until interrupted. " +
			"It has no TLS\nand no authentication.\n\n" + sourcesHelp,
		Example: "  hangar catalog serve catalog.yaml\n  grpcurl -plaintext localhost:50051 api.Registry/ListPackages",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := f.render(cmd, args)
			if err != nil {
				return err
			}
			socket, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", address)
			if err != nil {
				return fmt.Errorf("--address: %w\n  give a free HOST:PORT of this machine", err)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "serving at %s; packages: %d\n", socket.Addr(), len(c.Packages))
			return c.Serve(cmd.Context(), socket)
		},
	}
	f.addCatalogFlags(cmd)
	cmd.Flags().StringVar(&address, "address", fmt.Sprint("127.0.0.1:", catalog.Port), "where to listen")
	return cmd
}
