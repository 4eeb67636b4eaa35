package validation

import (
	"cmp"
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

const openStackField, openStackOptions = "spec.platform.openstack", "spec.hangar.openstack"

func validateOpenStack(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	own := spec.Platform.OpenStack
	if spec.Platform.Type != v1beta1.OpenStackPlatform {
		return
	} else if own == nil {
		found.Add(openStackField, "it is not set", "set its identityRef")
		return
	}
	// Nova takes 50, of which four are Hangar's.
	if len(own.Tags) > 46 {
		found.Add(openStackField+".tags", "a server cannot have that many beside Hangar's own", "give up to 46")
	}
	for i, tag := range own.Tags {
		if n := utf8.RuneCountInString(tag); n == 0 || n > 60 || strings.ContainsAny(tag, "/,") || strings.HasPrefix(tag, clusterspec.OwnTagPrefix) {
			found.Add(fmt.Sprintf("%s.tags[%d]", openStackField, i), fmt.Sprintf("%q cannot be a server's tag", tag), "use 1 to 60 characters, with no '/' or ',', that do not begin with "+clusterspec.OwnTagPrefix)
		}
	}
	checkResource(openStackField+".network", own.Network, found)
	checkResource(openStackField+".router", own.Router, found)
	checkResource(openStackField+".externalNetwork", own.ExternalNetwork, found)
	for i, ref := range own.Subnets {
		if ref.ID == "" && (ref.Filter == nil || reflect.ValueOf(*ref.Filter).IsZero()) {
			checkResource(fmt.Sprintf("%s.subnets[%d]", openStackField, i), &v1beta1.OpenStackResource{}, found)
		}
	}
	if off := own.DisableExternalNetwork; off != nil && *off && (own.ExternalNetwork != nil || own.IngressFloatingIP+spec.Hangar.OpenStack.APIFloatingIP != "") {
		found.Add(openStackField+".disableExternalNetwork", "the spec also names an external network or a floating IP", "remove one of the two")
	}
	if !clusterspec.BringsOwnSubnets(own) {
		validateManagedSubnets(own, clusterspec.ParseNetworks(spec.Networking), found)
	}
	validateVIPs(own, spec.Hangar.OpenStack, found)
}

func checkResource(field string, ref *v1beta1.OpenStackResource, found *problem.List) {
	if ref != nil && ref.ID == "" && (ref.Filter == nil || reflect.ValueOf(*ref.Filter).IsZero()) {
		found.Add(field, "it would match anything", "give an id or a filter")
	}
}

func checkAddress(field, text string, found *problem.List) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		found.Add(field, fmt.Sprintf("%q is not an IP address", text), "write it as in 10.0.0.5")
	}
	return address
}

func validateManagedSubnets(own *v1beta1.OpenStackPlatformSpec, nets clusterspec.Networks, found *problem.List) {
	ranges := clusterspec.ManagedRanges(nets)
	if len(nets.Machines) == 0 && slices.ContainsFunc(slices.Concat(nets.Pods, nets.Services), ranges[0].Overlaps) {
		found.Add("spec.networking.machineNetwork", fmt.Sprintf("its default, %s, overlaps the range of pods or of Services", ranges[0]), "set it to another range")
	}
	for _, subnet := range own.ManagedSubnets {
		const field = openStackField + ".managedSubnets[0]"
		for i, text := range subnet.DNSNameservers {
			at := fmt.Sprintf("%s.dnsNameservers[%d]", field, i)
			if a := checkAddress(at, text, found); a.IsValid() && !slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Addr().Is4() == a.Is4() }) {
				found.Add(at, "the machines have no subnet of that IP family", "remove it, or add such a range to spec.networking.machineNetwork")
			}
		}
		for i, pool := range subnet.AllocationPools {
			at := fmt.Sprintf("%s.allocationPools[%d]", field, i)
			first, last := checkAddress(at+".start", pool.Start, found), checkAddress(at+".end", pool.End, found)
			if first.IsValid() && last.IsValid() && (last.Less(first) || !slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(first) && p.Contains(last) })) {
				found.Add(at, fmt.Sprintf("%s to %s is no part of a machine range", first, last), "choose a run within "+cidrs.Join(ranges))
			}
		}
	}
}

func validateVIPs(own *v1beta1.OpenStackPlatformSpec, o v1beta1.OpenStackOptions, found *problem.List) {
	var seen []netip.Addr
	for n, list := range [][]string{o.APIVIPs, o.IngressVIPs, {o.APIFloatingIP}, {own.IngressFloatingIP}} {
		field, floating := []string{openStackOptions + ".apiVIPs", openStackOptions + ".ingressVIPs", openStackOptions + ".apiFloatingIP", openStackField + ".ingressFloatingIP"}[n], n > 1
		for i, text := range list {
			if floating && text == "" {
				continue
			}
			switch address := checkAddress(field, text, found); {
			case !address.IsValid():
			case slices.Contains(seen, address):
				found.Add(field, text+" is given twice", "give the API and ingress addresses of their own")
			case floating && !address.Is4():
				found.Add(field, "a floating IP is an IPv4 address", "name one that `openstack floating ip list` shows")
			case i > 0 && len(seen) > 0 && seen[len(seen)-1].Is4() == address.Is4():
				found.Add(field, "both addresses are of one IP family", "give one address, or one for IPv4 and one for IPv6")
			default:
				seen = append(seen, address)
			}
		}
	}
	if o.APIFloatingIP != "" && len(o.APIVIPs) == 0 {
		found.Add(openStackOptions+".apiFloatingIP", "there is no address for it to lead to", "set apiVIPs")
	}
}

func validateOpenStackPool(spec *v1beta1.NodePoolSpec, found *problem.List) {
	own, o := spec.Platform.OpenStack, spec.Hangar.OpenStack
	if own == nil || own.Flavor == "" {
		found.Add(openStackField+".flavor", "it is not set", "name a flavor, as with --openstack-node-flavor")
		return
	}
	if strings.Contains(own.ImageName, "://") {
		found.Add(openStackField+".imageName", "it names an image in Glance, and is no URL", "give the URL with its sha256 in "+openStackOptions+".image, as with --openstack-node-image-url")
	} else if own.ImageName != "" && (o.Image != nil || len(o.ImageProperties) > 0) {
		found.Add(openStackField+".imageName", openStackOptions+" is about an image to upload, and this names one that is there", "remove one of the two")
	}
	for _, key := range slices.Sorted(maps.Keys(o.ImageProperties)) {
		if slices.Contains(strings.Fields("id name tags visibility owner protected os_hidden container_format disk_format min_disk min_ram"), key) {
			found.Add(openStackOptions+".imageProperties", key+" is a field of an image, and no property", "remove it")
		}
	}
	if o.Ignition == v1beta1.OpenStackIgnitionGlance && spec.Management.UpgradeType != v1beta1.UpgradeTypeReplace {
		found.Add(openStackOptions+".ignition", "a machine that cannot reach the ignition server cannot be updated in place", "create the pool with the upgradeType Replace")
	}
	for i, port := range own.AdditionalPorts {
		field := fmt.Sprintf("%s.additionalPorts[%d]", openStackField, i)
		if checkResource(field+".network", port.Network, found); port.PortSecurityPolicy == "Disabled" && len(port.AllowedAddressPairs) > 0 {
			found.Add(field+".allowedAddressPairs", "a port without port security has none", "remove them: such a port may use any address")
		}
		for j, pair := range port.AllowedAddressPairs {
			if _, err := netip.ParsePrefix(pair.IPAddress); err != nil {
				checkAddress(fmt.Sprintf("%s.allowedAddressPairs[%d].ipAddress", field, j), pair.IPAddress, found)
			}
		}
	}
	for i, cidr := range cmp.Or(o.FloatingIP, &v1beta1.OpenStackFloatingIP{}).SSHFrom {
		if p, err := netip.ParsePrefix(string(cidr)); err != nil || !p.Addr().Is4() || p != p.Masked() {
			found.Add(fmt.Sprintf("%s.floatingIP.sshFrom[%d]", openStackOptions, i), fmt.Sprintf("%q is not an IPv4 range", cidr), "write it as in 192.0.2.0/24")
		}
	}
}

// honouredOnOpenStack lists the fields that a cluster there gives a meaning to.
func honouredOnOpenStack(spec *v1beta1.HostedClusterSpec) (acted []string) {
	own, below := spec.Platform.OpenStack, []string{"identityRef", "network", "subnets", "externalNetwork", "disableExternalNetwork", "tags"}
	if own != nil && !clusterspec.BringsOwnSubnets(own) {
		below = append(below, "managedSubnets", "router", "networkMTU")
	}
	if acted = []string{"hangar.openstack.variant", "hangar.openstack.loadBalancer"}; spec.Hangar.OpenStack.LoadBalancer != v1beta1.OpenStackUserManaged {
		acted, below = []string{"hangar.openstack"}, append(below, "ingressFloatingIP")
	}
	for _, field := range below {
		acted = append(acted, "platform.openstack."+field)
	}
	return acted
}
