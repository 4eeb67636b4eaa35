package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
)

// openStackFlags are hcp's, and a few for what only Hangar has.
type openStackFlags struct {
	credentials, cloud, caFile, externalNetwork string
	subnets, nameservers                        []string
	cluster                                     v1beta1.OpenStackPlatformSpec
	options                                     v1beta1.OpenStackOptions

	servers v1beta1.OpenStackNodePoolPlatform
	pool    v1beta1.OpenStackPoolOptions
	image   v1beta1.BootImage
	ports   []string
	ssh     bool

	// ignored are the settings of clouds.yaml that Hangar does not act on.
	ignored []string
}

func (f *openStackFlags) addClusterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.credentials, "openstack-credentials-file", "", "the clouds.yaml `file` (default: where OpenStack's client looks)")
	flags.StringVar(&f.cloud, "openstack-cloud", "", "the cloud in that file (default: OS_CLOUD, else the only one, else openstack)")
	flags.StringVar(&f.caFile, "openstack-ca-cert-file", "", "a `file` with the cloud's CAs (default: its cacert)")
	flags.StringVar(&f.externalNetwork, "openstack-external-network-id", "", "the network that leads outside (default: the only one)")
	flags.StringVar(&f.cluster.IngressFloatingIP, "openstack-ingress-floating-ip", "", "an existing, free floating IP for ingress")
	flags.StringSliceVar(&f.nameservers, "openstack-dns-nameservers", nil, "the name servers of the machines' subnet")
	flags.StringSliceVar(&f.subnets, "openstack-subnet-id", nil, "a subnet of your own for the machines, or one of each IP family (default: a new network)")
	flags.StringVar(&f.options.Variant, "openstack-variant", "", "OpenStack or PowerVC")
	f.addPoolFlags(flags)
}

func (f *openStackFlags) addPoolFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.servers.Flavor, "openstack-node-flavor", "", "the servers' flavor")
	flags.StringVar(&f.servers.ImageName, "openstack-node-image-name", "", "an image in Glance (default: upload the release's own)")
	flags.StringVar(&f.image.URL, "openstack-node-image-url", "", "an image to upload instead; needs --openstack-node-image-sha256")
	flags.StringVar(&f.image.SHA256, "openstack-node-image-sha256", "", "the checksum of that file, or of what it unpacks to")
	flags.StringToStringVar(&f.pool.ImageProperties, "openstack-node-image-properties", nil, "Glance properties of an image that is uploaded")
	flags.StringVar(&f.servers.AvailabilityZone, "openstack-node-availability-zone", "", "the servers' availability zone")
	flags.StringArrayVar(&f.ports, "openstack-node-additional-port", nil, "an additional port, as network-id:ID,vnic-type:TYPE,disable-port-security:BOOL,address-pairs:IP-IP; repeatable")
	flags.StringVar(&f.pool.ServerGroupPolicy, "openstack-node-server-group-policy", "", "affinity, anti-affinity, soft-affinity, soft-anti-affinity or none (default "+v1beta1.OpenStackDefaultGroup+")")
	flags.StringVar(&f.pool.Ignition, "openstack-node-ignition", "", "Direct, or Glance for servers that cannot reach the ignition server (default Direct)")
	flags.BoolVar(&f.ssh, "openstack-node-floating-ip", false, "give the pool's oldest server a floating IP, with SSH open to all")
}

func unsupportedPlatform(word string) error {
	return misuse("Hangar does not support the platform %q; use none or openstack", word)
}

// blamePlatform is for an error in the flags: those of another platform are unknown because the platform is.
func blamePlatform(cmd *cobra.Command, err error) error {
	if word := cmd.Flags().Arg(0); isPlatform(word) && word != "none" && word != "openstack" {
		return unsupportedPlatform(word)
	}
	return err
}

// takePlatform takes the word that hcp has before its flags off the arguments.
func (f *clusterFlags) takePlatform(flags *pflag.FlagSet, args []string) (_ []string, err error) {
	if len(args) > 1 || len(args) == 1 && isPlatform(args[0]) {
		if f.onOpenStack = args[0] == "openstack"; !f.onOpenStack && args[0] != "none" {
			return nil, unsupportedPlatform(args[0])
		}
		args = args[1:]
	}
	flags.Visit(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "openstack-") && !f.onOpenStack {
			err = misuse("--%s is for the platform openstack; put that word before the name", flag.Name)
		}
	})
	return args, err
}

// setCluster puts only the one cloud into the cluster's Secret, under the name that hcp gives it.
func (f *openStackFlags) setCluster(spec *v1beta1.HostedClusterSpec, addSecret func(string, map[string][]byte) corev1.LocalObjectReference) error {
	const name = "openstack"
	cloud, path, err := clouds.Find(f.credentials, f.cloud, f.caFile)
	if err != nil {
		return err
	}
	if ignored := cloud.Ignored(); len(ignored) > 0 {
		f.ignored = []string{fmt.Sprintf("%s: Hangar does not act on %s", path, strings.Join(ignored, ", "))}
	}
	if cloud.MissingProfile != "" {
		f.ignored = append(f.ignored, fmt.Sprintf("%s: the profile %q is in no %s, so it adds nothing", path, cloud.MissingProfile, clouds.PublicFile))
	}
	files, err := cloud.Secret(name)
	own := f.cluster.DeepCopy()
	own.IdentityRef = v1beta1.OpenStackIdentityReference{Name: addSecret("cloud-credentials", files).Name, CloudName: name}
	if f.externalNetwork != "" {
		own.ExternalNetwork = &v1beta1.OpenStackResource{ID: f.externalNetwork}
	}
	if len(f.nameservers) > 0 {
		own.ManagedSubnets = []v1beta1.OpenStackSubnetSpec{{DNSNameservers: f.nameservers}}
	}
	for _, id := range f.subnets {
		own.Subnets = append(own.Subnets, v1beta1.OpenStackSubnet{ID: id})
	}
	if len(spec.Networking.MachineNetwork)+len(own.Subnets) == 0 {
		spec.Networking.MachineNetwork = []v1beta1.NetworkEntry{{CIDR: v1beta1.OpenStackDefaultMachines}}
	}
	spec.Platform, spec.Hangar.OpenStack = v1beta1.PlatformSpec{Type: v1beta1.OpenStackPlatform, OpenStack: own}, f.options
	return err
}

func (f *openStackFlags) setPool(spec *v1beta1.NodePoolSpec) error {
	servers := f.servers.DeepCopy()
	spec.Platform, spec.Hangar.OpenStack = v1beta1.NodePoolPlatform{Type: v1beta1.OpenStackPlatform, OpenStack: servers}, f.pool
	switch {
	case servers.Flavor == "":
		return misuse("name the servers' flavor with --openstack-node-flavor")
	case (f.image.URL == "") != (f.image.SHA256 == ""):
		return misuse("give both --openstack-node-image-url and --openstack-node-image-sha256, or neither")
	case f.image.URL != "":
		spec.Hangar.OpenStack.Image = &v1beta1.BootImage{URL: f.image.URL, SHA256: strings.ToLower(strings.TrimPrefix(f.image.SHA256, "sha256:"))}
	}
	if f.ssh {
		spec.Hangar.OpenStack.FloatingIP = &v1beta1.OpenStackFloatingIP{}
	}
	for _, text := range f.ports {
		port, err := parsePort(text)
		if err != nil {
			return misuse("--openstack-node-additional-port: %w", err)
		}
		servers.AdditionalPorts = append(servers.AdditionalPorts, port)
	}
	return nil
}

func parsePort(text string) (port v1beta1.OpenStackPortSpec, err error) {
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, ":")
		switch key = strings.TrimSpace(key); {
		case value == "":
			return port, fmt.Errorf("%q is not key:value", pair)
		case key == "network-id":
			port.Network = &v1beta1.OpenStackResource{ID: value}
		case key == "vnic-type":
			port.VNICType = value
		case key == "disable-port-security":
			off, err := strconv.ParseBool(value)
			if port.PortSecurityPolicy = map[bool]string{true: "Disabled"}[off]; err != nil {
				return port, fmt.Errorf("disable-port-security is true or false, and not %q", value)
			}
		case key == "address-pairs":
			for address := range strings.SplitSeq(value, "-") {
				port.AllowedAddressPairs = append(port.AllowedAddressPairs, v1beta1.OpenStackAddressPair{IPAddress: address})
			}
		default:
			return port, fmt.Errorf("%q is not network-id, vnic-type, disable-port-security or address-pairs", key)
		}
	}
	if port.Network == nil {
		return port, fmt.Errorf("%q has no network-id", text)
	}
	return port, nil
}
