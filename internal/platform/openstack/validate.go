package openstack

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// ownTagPrefix begins the tags that say what in a cloud is Hangar's.
const ownTagPrefix = "hangar-"

// bringsOwnSubnets reports whether the machines' network is the user's, and not Hangar's to make.
func bringsOwnSubnets(spec *v1beta1.OpenStackPlatformSpec) bool {
	return spec.Network != nil || len(spec.Subnets) > 0
}

// managedRanges are those of the subnets that Hangar makes: the first machine range of each IP family.
func managedRanges(nets clusterspec.Networks) []netip.Prefix {
	var ranges []netip.Prefix
	for _, p := range nets.Machines {
		if !hasFamily(ranges, p.Addr()) {
			ranges = append(ranges, p)
		}
	}
	if ranges == nil {
		return []netip.Prefix{netip.MustParsePrefix(string(v1beta1.OpenStackDefaultMachines))}
	}
	return ranges
}

func hasFamily(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Addr().Is4() == address.Is4() })
}

// ClusterFields implements platform.Platform.
func (*Platform) ClusterFields(spec *v1beta1.HostedClusterSpec) []string {
	fields := []string{"hangar.openstack.variant", "hangar.openstack.loadBalancer"}
	below := []string{"identityRef", "network", "subnets", "externalNetwork", "disableExternalNetwork", "tags"}
	if own := spec.Platform.OpenStack; own != nil && !bringsOwnSubnets(own) {
		below = append(below, "managedSubnets", "router", "networkMTU")
	}
	if spec.Hangar.OpenStack.LoadBalancer != v1beta1.OpenStackUserManaged {
		fields = []string{"hangar.openstack"}
		below = append(below, "ingressFloatingIP")
	}
	for _, field := range below {
		fields = append(fields, "platform.openstack."+field)
	}
	fields = append(fields, "hangar.cloudController")
	return fields
}

// PoolFields implements platform.Platform.
func (*Platform) PoolFields() []string { return []string{"platform.openstack", "hangar.openstack"} }

// ValidateCluster implements platform.Platform.
func (*Platform) ValidateCluster(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	own := spec.Platform.OpenStack
	if own == nil {
		found.Add("spec.platform.openstack", "it is not set", "set its identityRef")
		return found
	}
	validateTags(own.Tags, &found)
	validateResource(specField+"network", own.Network, &found)
	validateResource(specField+"router", own.Router, &found)
	validateResource(specField+"externalNetwork", own.ExternalNetwork, &found)
	for i, ref := range own.Subnets {
		validateSelector(fmt.Sprintf("%ssubnets[%d]", specField, i), ref.ID, ref.Filter, &found)
	}
	needsExternal := own.ExternalNetwork != nil || own.IngressFloatingIP != "" || spec.Hangar.OpenStack.APIFloatingIP != ""
	if off := own.DisableExternalNetwork; off != nil && *off && needsExternal {
		found.Add(specField+"disableExternalNetwork", "the spec also names an external network or a floating IP",
			"remove one of the two")
	}
	if !bringsOwnSubnets(own) {
		validateManagedSubnets(own, clusterspec.ParseNetworks(spec.Networking), &found)
	}
	validateVIPs(own, spec.Hangar.OpenStack, &found)
	return found
}

func validateTags(tags []string, found *problem.List) {
	// Nova takes 50, of which four are Hangar's.
	if len(tags) > 46 {
		found.Add(specField+"tags", "a server cannot have that many beside Hangar's own", "give up to 46")
	}
	for i, tag := range tags {
		length := utf8.RuneCountInString(tag)
		if length == 0 || length > 60 || strings.ContainsAny(tag, "/,") || strings.HasPrefix(tag, ownTagPrefix) {
			found.Add(fmt.Sprintf("%stags[%d]", specField, i), fmt.Sprintf("%q cannot be a server's tag", tag),
				"use 1 to 60 characters, with no '/' or ',', that do not begin with "+ownTagPrefix)
		}
	}
}

func validateResource(field string, ref *v1beta1.OpenStackResource, found *problem.List) {
	if ref != nil {
		validateSelector(field, ref.ID, ref.Filter, found)
	}
}

func validateSelector[Filter any](field, id string, filter *Filter, found *problem.List) {
	if id == "" && (filter == nil || reflect.ValueOf(*filter).IsZero()) {
		found.Add(field, "it would match anything", "give an id or a filter")
	}
}

func validateAddress(field, text string, found *problem.List) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		found.Add(field, fmt.Sprintf("%q is not an IP address", text), "write it as in 10.0.0.5")
	}
	return address
}

func validateManagedSubnets(own *v1beta1.OpenStackPlatformSpec, nets clusterspec.Networks, found *problem.List) {
	const field = specField + "managedSubnets[0]"
	ranges := managedRanges(nets)
	if len(nets.Machines) == 0 && slices.ContainsFunc(slices.Concat(nets.Pods, nets.Services), ranges[0].Overlaps) {
		found.Add("spec.networking.machineNetwork",
			fmt.Sprintf("its default, %s, overlaps the range of pods or of Services", ranges[0]), "set it to another range")
	}
	for _, subnet := range own.ManagedSubnets {
		for i, text := range subnet.DNSNameservers {
			at := fmt.Sprintf("%s.dnsNameservers[%d]", field, i)
			server := validateAddress(at, text, found)
			if server.IsValid() && !hasFamily(ranges, server) {
				found.Add(at, "the machines have no subnet of that IP family",
					"remove it, or add such a range to spec.networking.machineNetwork")
			}
		}
		for i, pool := range subnet.AllocationPools {
			at := fmt.Sprintf("%s.allocationPools[%d]", field, i)
			first := validateAddress(at+".start", pool.Start, found)
			last := validateAddress(at+".end", pool.End, found)
			within := slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(first) && p.Contains(last) })
			if first.IsValid() && last.IsValid() && (last.Less(first) || !within) {
				found.Add(at, fmt.Sprintf("%s to %s is no part of a machine range", first, last),
					"choose a run within "+cidrs.Join(ranges))
			}
		}
	}
}

func validateVIPs(own *v1beta1.OpenStackPlatformSpec, o v1beta1.OpenStackOptions, found *problem.List) {
	var seen []netip.Addr
	// take returns an address that is valid and new.
	take := func(field, text string) (netip.Addr, bool) {
		address := validateAddress(field, text, found)
		if address.IsValid() && slices.Contains(seen, address) {
			found.Add(field, text+" is given twice", "give the API and ingress addresses of their own")
			return address, false
		}
		seen = append(seen, address)
		return address, address.IsValid()
	}
	fixed := func(field string, texts []string) {
		var last netip.Addr
		for _, text := range texts {
			address, ok := take(field, text)
			if ok && last.IsValid() && last.Is4() == address.Is4() {
				found.Add(field, "both addresses are of one IP family", "give one address, or one for IPv4 and one for IPv6")
			}
			last = address
		}
	}
	floating := func(field, text string) {
		if text == "" {
			return
		}
		if address, ok := take(field, text); ok && !address.Is4() {
			found.Add(field, "a floating IP is an IPv4 address", "name one that `openstack floating ip list` shows")
		}
	}
	fixed(optionsField+"apiVIPs", o.APIVIPs)
	fixed(optionsField+"ingressVIPs", o.IngressVIPs)
	floating(optionsField+"apiFloatingIP", o.APIFloatingIP)
	floating(specField+"ingressFloatingIP", own.IngressFloatingIP)
	if o.APIFloatingIP != "" && len(o.APIVIPs) == 0 {
		found.Add(optionsField+"apiFloatingIP", "there is no address for it to lead to", "set apiVIPs")
	}
}

// ValidatePool implements platform.Platform.
func (*Platform) ValidatePool(spec *v1beta1.NodePoolSpec) (found problem.List) {
	own, o := spec.Platform.OpenStack, spec.Hangar.OpenStack
	if own == nil || own.Flavor == "" {
		found.Add(specField+"flavor", "it is not set", "name a flavor, as with --openstack-node-flavor")
		return found
	}
	validateImage(own.ImageName, o, &found)
	if o.Ignition == v1beta1.OpenStackIgnitionGlance && spec.Management.UpgradeType != v1beta1.UpgradeTypeReplace {
		found.Add(ignitionField, "a machine that cannot reach the ignition server cannot be updated in place",
			"create the pool with the upgradeType Replace")
	}
	for i, port := range own.AdditionalPorts {
		validatePort(fmt.Sprintf("%sadditionalPorts[%d]", specField, i), port, &found)
	}
	if o.FloatingIP == nil {
		return found
	}
	for i, cidr := range o.FloatingIP.SSHFrom {
		if p, err := netip.ParsePrefix(string(cidr)); err != nil || !p.Addr().Is4() || p != p.Masked() {
			found.Add(fmt.Sprintf("%s.sshFrom[%d]", floatingField, i),
				fmt.Sprintf("%q is not an IPv4 range", cidr), "write it as in 192.0.2.0/24")
		}
	}
	return found
}

func validateImage(name string, o v1beta1.OpenStackPoolOptions, found *problem.List) {
	if strings.Contains(name, "://") {
		found.Add(specField+"imageName", "it names an image in Glance, and is no URL",
			"give the URL with its sha256 in "+optionsField+"image, as with --openstack-node-image-url")
	} else if name != "" && (o.Image != nil || len(o.ImageProperties) > 0) {
		found.Add(specField+"imageName", "spec.hangar.openstack is about an image to upload, and this names one that is there",
			"remove one of the two")
	}
	fields := strings.Fields("id name tags visibility owner protected os_hidden container_format disk_format min_disk min_ram")
	for _, key := range slices.Sorted(maps.Keys(o.ImageProperties)) {
		if slices.Contains(fields, key) {
			found.Add(optionsField+"imageProperties", key+" is a field of an image, and no property", "remove it")
		}
	}
}

func validatePort(field string, port v1beta1.OpenStackPortSpec, found *problem.List) {
	validateResource(field+".network", port.Network, found)
	if port.PortSecurityPolicy == "Disabled" && len(port.AllowedAddressPairs) > 0 {
		found.Add(field+".allowedAddressPairs", "a port without port security has none",
			"remove them: such a port may use any address")
	}
	for i, pair := range port.AllowedAddressPairs {
		if _, err := netip.ParsePrefix(pair.IPAddress); err != nil {
			validateAddress(fmt.Sprintf("%s.allowedAddressPairs[%d].ipAddress", field, i), pair.IPAddress, found)
		}
	}
}
