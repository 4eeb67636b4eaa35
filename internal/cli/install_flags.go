package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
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
	backups          backupDefaultFlags
	standbys         standbyFlags
	probe, readdress bool
}

func (f *installFlags) addSettings(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.flags.StringSliceVar(&f.allowed, "allowed-releases", nil,
		"the releases that clusters may run: builtin, builtin:VERSION, registries, repositories, or images by digest")
	f.recipients.addTo(f.flags)
	f.backups.addTo(f.flags)
	f.standbys.addTo(f.flags)
	f.flags.StringVar(&f.given.PriorityClass, "control-plane-priority-class", "",
		"the PriorityClass of control planes' pods, apart from etcd (default: one that evicts nothing)")
	f.flags.Var(&f.egress, egressFlag, "the ranges that a cluster's spec.hangar.egress may name (default: none)")
	f.flags.StringVar(&f.given.GatewayDomain, "gateway-domain", "",
		"a `domain` whose wildcard record leads to the gateway; clusters are then published under it")
	f.flags.StringVar(&f.given.NodePortAddress, "external-api-server-address", "",
		"a `name` or virtual IP that leads to the node ports; clusters are then published there")
	f.flags.BoolVar(&f.given.LoadBalancers, "expose-through-load-balancer", false,
		"publish each cluster through a LoadBalancer Service")
	f.flags.BoolVar(&f.probe, "probe-addresses", true,
		"call a cluster Available only if the operator reaches it at its published address")
	f.flags.StringSliceVar(&f.private, "private-cidrs", nil,
		"ranges that no control plane may call, such as the management cluster's pods and nodes")
}

func (f *installFlags) addInstallation(cmd *cobra.Command) {
	f.addSettings(cmd)
	f.flags.StringVar(&f.given.Image, "image", "", "Hangar's image, which \"hangar install image\" makes")
	f.flags.Int32Var(&f.given.Replicas, "replicas", install.Defaults().Replicas,
		"how many pods the operator has, and the gateway behind a load balancer")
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
		s.Replicas = f.given.Replicas
		if s.Replicas < 0 {
			return misuse("--replicas cannot be negative")
		}
	}
	if has("gateway-service-type") {
		s.GatewayService = corev1.ServiceType(f.gateway)
		if s.GatewayService != corev1.ServiceTypeNodePort && s.GatewayService != corev1.ServiceTypeLoadBalancer {
			return misuse("--gateway-service-type: %q is not NodePort or LoadBalancer", f.gateway)
		}
	}
	if has("gateway-domain") {
		s.GatewayDomain = f.given.GatewayDomain
		if s.GatewayDomain != "" && len(validation.IsDNS1123Subdomain(s.GatewayDomain)) > 0 {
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
	if err := cmp.Or(f.recipients.check(), f.backups.check(kube.Capabilities()), f.standbys.check()); err != nil {
		return err
	}
	f.recipients.apply(&s.BackupRecipients)
	f.backups.apply(&s.BackupDefaults)
	f.standbys.apply(&s.Standbys)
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
	}
	if err != nil {
		return nil, err
	}
	if own, _ := embeddedConfig(); own != nil && own.Host == config.Host {
		return nil, errors.New("that kubeconfig is the embedded side's, which has its operator and no nodes\n" +
			"  name a Kubernetes cluster with --kubeconfig")
	}
	bypassProxyIfLocal(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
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
