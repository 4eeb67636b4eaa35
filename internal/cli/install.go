package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/idle"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// installFlags are the settings of an installation. Each is remembered until it is given again.
type installFlags struct {
	registryFlags
	given            install.Settings
	gateway          string
	private, allowed []string
	egress           cidrList
	recipients       recipientsFlag
	probe, readdress bool
}

func (f *installFlags) addSettings(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.flags.StringSliceVar(&f.allowed, "allowed-releases", nil, "all that clusters may run: builtin, builtin:VERSION, registries, repositories, or images by digest")
	f.recipients.addTo(f.flags)
	f.flags.StringVar(&f.given.PriorityClass, "control-plane-priority-class", "",
		"the PriorityClass of control planes' pods, apart from etcd (default: one that evicts nothing)")
	f.flags.Var(&f.egress, egressFlag, "the ranges that a cluster's spec.hangar.egress may name (default: none)")
	f.flags.StringVar(&f.given.GatewayDomain, "gateway-domain", "", "a `domain` whose wildcard record leads to the gateway; clusters are then published under it")
	f.flags.StringVar(&f.given.NodePortAddress, "external-api-server-address", "",
		"a `name` or virtual IP that leads to the node ports; clusters are then published there")
	f.flags.BoolVar(&f.given.LoadBalancers, "expose-through-load-balancer", false,
		"publish each cluster through a LoadBalancer Service")
	f.flags.BoolVar(&f.probe, "probe-addresses", true,
		"call a cluster Available only if the operator reaches it at its published address")
	f.flags.StringSliceVar(&f.private, "private-cidrs", nil, "ranges that no control plane may call, such as the management cluster's pods and nodes")
}

func (f *installFlags) addInstallation(cmd *cobra.Command) {
	f.addSettings(cmd)
	f.flags.StringVar(&f.given.Image, "image", "", "Hangar's image, which \"hangar install image\" makes")
	f.flags.Int32Var(&f.given.Replicas, "replicas", install.Defaults().Replicas, "how many pods the operator has, and the gateway behind a load balancer")
	f.flags.StringVar(&f.gateway, "gateway-service-type", string(install.Defaults().GatewayService), "NodePort or LoadBalancer")
}

func (f *installFlags) change(s *install.Settings) (err error) {
	has := f.registryFlags.given
	if has("image") {
		if ref, err := registry.ParseRef(f.given.Image); err != nil || ref.Layout != "" {
			return misuse("--image: %q is not an image in a registry, such as registry.example.com/hangar:1.0.0", f.given.Image)
		}
		s.Image = f.given.Image
	}
	if has("replicas") {
		if s.Replicas = f.given.Replicas; s.Replicas < 0 {
			return misuse("--replicas cannot be negative")
		}
	}
	if has("gateway-service-type") {
		if s.GatewayService = corev1.ServiceType(f.gateway); s.GatewayService != corev1.ServiceTypeNodePort && s.GatewayService != corev1.ServiceTypeLoadBalancer {
			return misuse("--gateway-service-type: %q is not NodePort or LoadBalancer", f.gateway)
		}
	}
	if has("gateway-domain") {
		if s.GatewayDomain = f.given.GatewayDomain; s.GatewayDomain != "" && len(validation.IsDNS1123Subdomain(s.GatewayDomain)) > 0 {
			return misuse("--gateway-domain: %q is not a domain in lower case, such as clusters.example.com", s.GatewayDomain)
		}
	}
	if err := f.changeAddressing(s); err != nil {
		return err
	}
	if has("private-cidrs") {
		if s.PrivateRanges, err = gateway.ParseRanges(f.private); err != nil {
			return misuse("--private-cidrs: %w", err)
		}
	}
	if err := f.recipients.check(); err != nil {
		return err
	}
	f.recipients.apply(&s.BackupRecipients)
	if has("control-plane-priority-class") {
		s.PriorityClass = f.given.PriorityClass
	}
	if has(egressFlag) {
		s.AllowedEgress = f.egress
	}
	if has("allowed-releases") {
		s.AllowedReleases = f.allowed
		for _, entry := range f.allowed {
			if err := pin.CheckAllowed(entry); err != nil {
				return misuse("--allowed-releases: %w", err)
			}
		}
	}
	return f.update(&s.Registry)
}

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

// kubernetesFlags name a Kubernetes cluster by kubectl's rules alone: the embedded side is not one to install on.
type kubernetesFlags struct{ kubeconfig, context string }

func (k *kubernetesFlags) addKubeconfig(cmd *cobra.Command) {
	cmd.Flags().Var((*nonEmpty)(&k.kubeconfig), "kubeconfig", "the cluster's kubeconfig (default: kubectl's)")
	cmd.Flags().Var((*nonEmpty)(&k.context), "context", "the context in that kubeconfig")
}

func (k kubernetesFlags) config() (*rest.Config, error) {
	config, err := kubectlConfig(k.kubeconfig, k.context)
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig\n  give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	} else if own, _ := embeddedConfig(); own != nil && own.Host == config.Host {
		return nil, errors.New("that kubeconfig is the embedded side's, which has its operator and no nodes\n  name a Kubernetes cluster with --kubeconfig")
	}
	bypassProxyIfLocal(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
}

// cluster connects, and says how messages name that cluster.
func (k kubernetesFlags) cluster() (c install.Cluster, side string, err error) {
	config, err := k.config()
	if err != nil {
		return c, "", err
	}
	config.Timeout = requestTimeout
	c, err = install.On(config)
	return c, describeContext(k.kubeconfig, k.context, config.Host), err
}

func installCommand() *cobra.Command {
	var f installFlags
	var where kubernetesFlags
	var await bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "install --image IMAGE",
		Short: "Put Hangar on a Kubernetes cluster, or upgrade it there",
		Long: `Install the CRDs, the operator and the gateway, into the namespace ` + kube.Namespace + `. Running it again changes
them in place. Each setting is remembered until it is given again; an empty value clears it.`,
		Example: "  hangar install --image $(hangar install image --to registry.example.com/hangar) --wait",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, p := cmd.Context(), newProgress(cmd.ErrOrStderr())
			defer p.stop()
			c, side, err := where.cluster()
			if err := cmp.Or(f.change(&install.Settings{}), err); err != nil {
				return err
			}
			s, err := install.ReadSettings(ctx, c)
			if err := cmp.Or(err, f.change(&s)); err != nil {
				return err
			} else if s.Image == "" {
				return errNoImage
			}
			announce(cmd.ErrOrStderr(), side)
			settleInstallKey(&s.BackupRecipients, p)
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
	cmd.Flags().BoolVar(&await, "wait", false, "return when it runs, or fail as soon as it is known why it does not")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "how long to wait at most")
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
			} else if s.Image == "" {
				return errNoImage
			}
			if len(s.BackupRecipients.Keys) == 0 {
				newProgress(cmd.ErrOrStderr()).warn("with no --backup-recipient, backups that name no recipient of their own will fail")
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
			stored, err := release.PushHangar(cmd.Context(), client, "/proc/self/exe", version.Get().Version, to, p.step)
			if p.stop(); err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), stored)
			}
			return err
		},
	}
	f.addFlags(cmd)
	cmd.Flags().StringVar(&destination, "to", "", "a repository or oci:DIR, with a tag unless that is to be the version")
	return cmd
}

func uninstallCommand() *cobra.Command {
	var where kubernetesFlags
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take Hangar off a Kubernetes cluster that has no hosted cluster left",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			c, side, err := where.cluster()
			if err != nil {
				return err
			}
			announce(cmd.ErrOrStderr(), side)
			if err := c.Uninstall(cmd.Context(), p.step); errors.Is(err, install.ErrNotInstalled) {
				p.done("Hangar is not installed there, so there was nothing to remove")
				return nil
			} else if err != nil {
				return err
			}
			p.done("Hangar is uninstalled")
			return nil
		},
	}
	where.addKubeconfig(cmd)
	return cmd
}

func operatorCommand() *cobra.Command {
	var f installFlags
	var where kubernetesFlags
	o := install.OperatorOptions{Change: f.change}
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the operator of a Kubernetes cluster, as its pods do",
		Long:  "Run the operator with the settings that were installed. The flags for those replace them.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Config, err = where.config(); err != nil {
				return err
			}
			o.Log = serverLog(cmd)
			go idle.Trim(cmd.Context())
			return install.RunOperator(cmd.Context(), o)
		},
	}
	f.addSettings(cmd)
	where.addKubeconfig(cmd)
	cmd.Flags().BoolVar(&o.LeaderElection, "enable-leader-election", false, "let only one replica reconcile at a time")
	cmd.Flags().StringVar(&o.MetricsAddress, "metrics-addr", "0", "where to serve metrics, over TLS and only to those whom RBAC lets; 0 means nowhere")
	cmd.Flags().StringVar(&o.HealthAddress, "health-addr", ":8081", "where to answer probes")
	return cmd
}
