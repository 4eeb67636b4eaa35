package openshift

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

const networkField = "spec.operatorConfiguration.clusterNetworkOperator"

// NetworkSettings are those of the network operator.
type NetworkSettings struct {
	NoMultus bool        `json:"disableMultiNetwork"`
	OVN      OVNSettings `json:"ovnKubernetesConfig"`
}

// OVNSettings have the same names in the operator's own config.
type OVNSettings struct {
	MTU  int32 `json:"mtu,omitempty"`
	IPv4 struct {
		Join    string `json:"internalJoinSubnet,omitempty"`
		Transit string `json:"internalTransitSwitchSubnet,omitempty"`
	} `json:"ipv4,omitzero"`
}

// Fixed has, by field, the settings whose change the operator would refuse.
func (s NetworkSettings) Fixed() map[string]string {
	return map[string]string{
		networkField + ".disableMultiNetwork":     strconv.FormatBool(s.NoMultus),
		networkField + ".ovnKubernetesConfig.mtu": fmt.Sprint(s.OVN.MTU),
	}
}

// CheckOVN finds what the operator would refuse in a cluster that has these ranges.
func (s NetworkSettings) CheckOVN(taken []netip.Prefix) (found problem.List) {
	const field = networkField + ".ovnKubernetesConfig."
	if s.NoMultus {
		found.Add(networkField+".disableMultiNetwork", "OVN-Kubernetes needs Multus", "remove this field")
	}
	least, most := int32(576), int32(65536)
	for _, p := range taken {
		if p.Addr().Is6() {
			least = 1280
		}
	}
	if mtu := s.OVN.MTU; mtu != 0 && (mtu < least || mtu > most) {
		found.Add(field+"mtu", fmt.Sprintf("%d is not between %d and %d", mtu, least, most), "use the nodes' MTU less 100")
	}
	for _, own := range []struct{ name, given, usual string }{
		{"ipv4.internalJoinSubnet", s.OVN.IPv4.Join, "100.64.0.0/16"},
		{"ipv4.internalTransitSwitchSubnet", s.OVN.IPv4.Transit, "100.88.0.0/16"},
	} {
		subnet, err := netip.ParsePrefix(cmp.Or(own.given, own.usual))
		if err != nil || !subnet.Addr().Is4() || subnet.Bits() > 30 {
			found.Add(field+own.name, fmt.Sprintf("%q is not an IPv4 range of four addresses or more", own.given), "write it like "+own.usual)
			continue
		}
		if i := slices.IndexFunc(taken, subnet.Overlaps); i >= 0 {
			found.Add(field+own.name, fmt.Sprintf("%s overlaps %s", subnet, taken[i]), "set a range that the cluster does not use")
		}
		taken = append(slices.Clip(taken), subnet)
	}
	return found
}

// Object is the config of that operator.
func (s NetworkSettings) Object() metav1.Object {
	var spec struct {
		NoMultus bool `json:"disableMultiNetwork,omitempty"`
		Default  struct {
			OVN OVNSettings `json:"ovnKubernetesConfig"`
		} `json:"defaultNetwork,omitzero"`
	}
	spec.NoMultus, spec.Default.OVN = s.NoMultus, s.OVN
	return newObject(operatorVersion, "Network", "cluster", spec, none{})
}
