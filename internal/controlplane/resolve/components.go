package resolve

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

var flagPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*$`)

func flagField(component int, flag string) string {
	return fmt.Sprintf("spec.hangar.components[%d].extraArgs[%s]", component, flag)
}

func validateComponents(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	for i, c := range spec.Hangar.Components {
		for _, flag := range slices.Sorted(maps.Keys(c.ExtraArgs)) {
			validateFlag(c, flag, flagField(i, flag), found)
		}
		if c.Name == v1beta1.Etcd && spec.Etcd.ManagementType == v1beta1.Unmanaged {
			found.Add(fmt.Sprintf("spec.hangar.components[%d]", i), "Hangar runs no etcd for this cluster", "remove the entry")
		}
	}
}

func validateFlag(c v1beta1.ComponentSpec, flag, field string, found *problem.List) {
	value := c.ExtraArgs[flag]
	if !flagPattern.MatchString(flag) {
		found.Add(field, fmt.Sprintf("%q is not a flag's name", flag), `leave out the dashes in front, as in v: "4"`)
		return
	}
	if reserved := reservationOf(c.Name, flag); reserved != nil {
		found.Add(field, reserved.cause, reserved.fix)
		return
	}
	if strings.ContainsRune(value, 0) {
		found.Add(field, "the value holds a NUL character", "remove that")
		return
	}
	entries := ListEntries(value)
	for _, entry := range entries {
		if SwitchesGuardOff(flag, entry) {
			found.Add(field, "the cluster's safety depends on "+strings.TrimPrefix(entry, "-"), "remove "+entry+" from the list")
		}
	}
	// The server would start, and then fail as it begins to serve HTTP/2.
	needed := tls.CipherSuiteName(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)
	if flag == "tls-cipher-suites" && len(entries) > 0 && !slices.Contains(entries, needed) {
		found.Add(field, c.Name+" cannot serve with these ciphers", "add "+needed+", or use spec.configuration.apiServer.tlsSecurityProfile")
	}
}

// ListEntries splits a list that has commas between its entries, and perhaps spaces or line breaks around them.
func ListEntries(list string) (entries []string) {
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// SwitchesGuardOff reports whether an entry of a list flag would undo what Hangar switches on for safety.
func SwitchesGuardOff(flag, entry string) bool {
	entry = strings.Trim(entry, `"`) // Kubernetes reads a list as CSV
	switch flag {
	case "disable-admission-plugins":
		return slices.Contains([]string{
			"NodeRestriction", "security.openshift.io/SecurityContextConstraint",
			"network.openshift.io/ExternalIPRanger", "network.openshift.io/RestrictedEndpointsAdmission",
		}, entry)
	case "controllers":
		return slices.Contains([]string{"-bootstrapsigner", "-bootstrap-signer-controller", "-tokencleaner", "-token-cleaner-controller"}, entry)
	}
	return false
}

// EtcdEndpoints lists the members of a user's etcd. No URL holds a space, so that separates two as a comma does.
func EtcdEndpoints(etcd *v1beta1.UnmanagedEtcdSpec) []string {
	return strings.Fields(strings.ReplaceAll(etcd.Endpoint, ",", " "))
}

func validateEtcdEndpoints(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	if spec.Etcd.Unmanaged == nil {
		return
	}
	for i, endpoint := range EtcdEndpoints(spec.Etcd.Unmanaged) {
		// The URL is not quoted, since it may hold a password.
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" || u.Hostname() == "" {
			found.Add("spec.etcd.unmanaged.endpoint", fmt.Sprintf("entry %d is not an https URL", i+1),
				"write them as in https://a.example.com:2379,https://b.example.com:2379")
		}
	}
}
