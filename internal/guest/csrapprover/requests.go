package csrapprover

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	nodePrefix = "system:node:"
	nodesGroup = "system:nodes"
)

// Reserved is what no node may be called or reached at.
type Reserved struct {
	// Hosts are the API server's names and addresses.
	Hosts []string
	// Ranges are those of pods and Services.
	Ranges []netip.Prefix
}

// CheckName says why no node may have a name, or "".
func (r Reserved) CheckName(node string) string {
	reservedAddress := net.ParseIP(node) != nil && r.checkAddress(node) != ""
	if reservedAddress || len(validation.IsDNS1123Subdomain(node)) > 0 {
		return fmt.Sprintf("%q cannot name a node\n  use a DNS name in lower case", node)
	}
	if slices.ContainsFunc(r.Hosts, func(host string) bool { return strings.EqualFold(host, node) }) {
		return fmt.Sprintf("%s is a name of the API server\n  join under another name", node)
	}
	return ""
}

func (r Reserved) checkAddress(text string) string {
	address, _ := netip.ParseAddr(text)
	ofAPIServer := slices.ContainsFunc(r.Hosts, func(host string) bool {
		other, err := netip.ParseAddr(host)
		return err == nil && other.Unmap() == address
	})
	inRange := slices.ContainsFunc(r.Ranges, func(p netip.Prefix) bool { return p.Contains(address) })
	if ofAPIServer || inRange || !address.IsGlobalUnicast() {
		return text + " is an address of the API server, of pods or of Services, or no machine's\n" +
			"  join with another --node-ip"
	}
	return ""
}

// A request is what a kubelet asks to have certified.
type request struct {
	node      string
	addresses []string
	// aliases are the DNS names that it asks for beside its own, which only a platform can vouch for.
	aliases []string
}

// readRequest denies all that is not of the exact shape of a kubelet's own request.
func readRequest(spec certificatesv1.CertificateSigningRequestSpec) (r request, denial string) {
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return r, "the request is not PEM"
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || parsed.CheckSignature() != nil {
		return r, "the request is malformed, or not signed with its own key"
	}
	node, isNode := strings.CutPrefix(parsed.Subject.CommonName, nodePrefix)
	r.node = node
	if !isNode || !slices.Equal(parsed.Subject.Organization, []string{nodesGroup}) {
		return r, "it asks for an identity that is not a node's"
	}
	for _, ip := range parsed.IPAddresses {
		r.addresses = append(r.addresses, ip.String())
	}
	slices.Sort(r.addresses)
	r.aliases = slices.DeleteFunc(slices.Clone(parsed.DNSNames), func(name string) bool { return name == r.node })

	serving := spec.SignerName == servingSigner
	purpose := certificatesv1.UsageClientAuth
	if serving {
		purpose = certificatesv1.UsageServerAuth
	}
	usages := []certificatesv1.KeyUsage{purpose, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	switch {
	case len(parsed.EmailAddresses)+len(parsed.URIs) > 0, !serving && len(parsed.DNSNames)+len(r.addresses) > 0:
		return r, "it asks for names that such a certificate does not have"
	case slices.ContainsFunc(spec.Usages, func(u certificatesv1.KeyUsage) bool { return !slices.Contains(usages, u) }):
		return r, "it asks for uses that a kubelet has none of"
	}
	return r, ""
}

// checkAliases allows only those that a platform lists, and none of the API server's.
func checkAliases(r request, reserved Reserved, listed []string) (denial string) {
	for _, alias := range r.aliases {
		if !slices.Contains(listed, alias) || reserved.CheckName(alias) != "" {
			return fmt.Sprintf("it asks to serve as %.200s, and only its own name is its own", alias)
		}
	}
	return ""
}

// checkAddresses holds a node to the addresses that it first asked for, and those to be nobody else's.
func checkAddresses(r request, reserved Reserved, claims []corev1.ConfigMap) (denial string) {
	for _, address := range r.addresses {
		if denial := reserved.checkAddress(address); denial != "" {
			return denial
		}
		for _, claim := range claims {
			owner := claim.Annotations[nameKey]
			bound := strings.Fields(claim.Annotations[addressesKey])
			has := slices.Contains(bound, address)
			if owner != r.node && has {
				return fmt.Sprintf("%s is the address of the node %s\n"+
					"  if that machine is gone, run `kubectl delete node %s`", address, owner, owner)
			}
			if owner == r.node && !has && len(bound) > 0 {
				return fmt.Sprintf("it joined at %s, and now asks for %s\n"+
					"  run `hangar leave` there, and join again", strings.Join(bound, " and "), address)
			}
		}
	}
	return ""
}
