package openstack

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
)

// flags are hcp's, and a few for what only Hangar has.
type flags struct {
	credentials, cloud, caFile, externalNetwork string
	subnets, nameservers                        []string
	cluster                                     v1beta1.OpenStackPlatformSpec
	options                                     v1beta1.OpenStackOptions

	servers v1beta1.OpenStackNodePoolPlatform
	pool    v1beta1.OpenStackPoolOptions
	image   v1beta1.BootImage
	ports   []string
	ssh     bool
}

// NewFlags implements platform.Platform.
func (*Platform) NewFlags() platform.Flags { return &flags{} }

func (f *flags) AddClusterFlags(set *pflag.FlagSet) {
	set.StringVar(&f.credentials, "openstack-credentials-file", "",
		"the clouds.yaml `file` (default: where OpenStack's client looks)")
	set.StringVar(&f.cloud, "openstack-cloud", "",
		"the cloud in that file (default: OS_CLOUD, else the only one, else openstack)")
	set.StringVar(&f.caFile, "openstack-ca-cert-file", "", "a `file` with the cloud's CAs (default: its cacert)")
	set.StringVar(&f.externalNetwork, "openstack-external-network-id", "",
		"the network that leads outside (default: the only one)")
	set.StringVar(&f.cluster.IngressFloatingIP, "openstack-ingress-floating-ip", "",
		"an existing, free floating IP for ingress")
	set.StringSliceVar(&f.nameservers, "openstack-dns-nameservers", nil, "the name servers of the machines' subnet")
	set.StringSliceVar(&f.subnets, "openstack-subnet-id", nil,
		"a subnet of your own for the machines, or one of each IP family (default: a new network)")
	set.StringVar(&f.options.Variant, "openstack-variant", "", "OpenStack or PowerVC")
}

func (f *flags) AddPoolFlags(set *pflag.FlagSet) {
	set.StringVar(&f.servers.Flavor, "openstack-node-flavor", "", "the servers' flavor")
	set.StringVar(&f.servers.ImageName, "openstack-node-image-name", "",
		"an image in Glance (default: upload the release's own)")
	set.StringVar(&f.image.URL, "openstack-node-image-url", "",
		"an image to upload instead; needs --openstack-node-image-sha256")
	set.StringVar(&f.image.SHA256, "openstack-node-image-sha256", "", "the checksum of that file, or of what it unpacks to")
	set.StringToStringVar(&f.pool.ImageProperties, "openstack-node-image-properties", nil,
		"Glance properties of an image that is uploaded")
	set.StringVar(&f.servers.AvailabilityZone, "openstack-node-availability-zone", "", "the servers' availability zone")
	set.StringArrayVar(&f.ports, "openstack-node-additional-port", nil,
		"an additional port, as network-id:ID,vnic-type:TYPE,disable-port-security:BOOL,address-pairs:IP-IP; repeatable")
	set.StringVar(&f.pool.ServerGroupPolicy, "openstack-node-server-group-policy", "",
		"affinity, anti-affinity, soft-affinity, soft-anti-affinity or none (default "+v1beta1.OpenStackDefaultGroup+")")
	set.StringVar(&f.pool.Ignition, "openstack-node-ignition", "",
		"Direct, or Glance for servers that cannot reach the ignition server (default Direct)")
	set.BoolVar(&f.ssh, "openstack-node-floating-ip", false,
		"give the pool's oldest server a floating IP, with SSH open to all")
}

func (f *flags) SetRootVolumeSize(gib int64) { f.pool.RootVolumeSize = int32(gib) }

// SetCluster puts only the one cloud into the cluster's Secret, under the name that hcp gives it.
func (f *flags) SetCluster(spec *v1beta1.HostedClusterSpec, addSecret platform.AddSecret) (warnings []string, err error) {
	const name = "openstack"
	cloud, path, err := clouds.Find(f.credentials, f.cloud, f.caFile)
	if err != nil {
		return nil, err
	}
	if ignored := cloud.Ignored(); len(ignored) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: Hangar does not act on %s", path, strings.Join(ignored, ", ")))
	}
	if cloud.MissingProfile != "" {
		warnings = append(warnings,
			fmt.Sprintf("%s: the profile %q is in no %s, so it adds nothing", path, cloud.MissingProfile, clouds.PublicFile))
	}
	files, err := cloud.Secret(name)
	if err != nil {
		return nil, err
	}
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
	spec.Platform.OpenStack = own
	spec.Hangar.OpenStack = f.options
	return warnings, nil
}

func (f *flags) SetPool(spec *v1beta1.NodePoolSpec) error {
	servers := f.servers.DeepCopy()
	spec.Platform.OpenStack = servers
	spec.Hangar.OpenStack = f.pool
	switch {
	case servers.Flavor == "":
		return errors.New("name the servers' flavor with --openstack-node-flavor")
	case (f.image.URL == "") != (f.image.SHA256 == ""):
		return errors.New("give both --openstack-node-image-url and --openstack-node-image-sha256, or neither")
	case f.image.URL != "":
		spec.Hangar.OpenStack.Image = &v1beta1.BootImage{
			URL: f.image.URL, SHA256: strings.ToLower(strings.TrimPrefix(f.image.SHA256, "sha256:")),
		}
	}
	if f.ssh {
		spec.Hangar.OpenStack.FloatingIP = &v1beta1.OpenStackFloatingIP{}
	}
	for _, text := range f.ports {
		port, err := parsePort(text)
		if err != nil {
			return fmt.Errorf("--openstack-node-additional-port: %w", err)
		}
		servers.AdditionalPorts = append(servers.AdditionalPorts, port)
	}
	return nil
}

func parsePort(text string) (port v1beta1.OpenStackPortSpec, err error) {
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, ":")
		key = strings.TrimSpace(key)
		switch {
		case value == "":
			return port, fmt.Errorf("%q is not key:value", pair)
		case key == "network-id":
			port.Network = &v1beta1.OpenStackResource{ID: value}
		case key == "vnic-type":
			port.VNICType = value
		case key == "disable-port-security":
			off, err := strconv.ParseBool(value)
			if err != nil {
				return port, fmt.Errorf("disable-port-security is true or false, and not %q", value)
			}
			if off {
				port.PortSecurityPolicy = "Disabled"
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
