package validation

import (
	"crypto/tls"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

var flagPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*$`)

func validateComponents(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	for i, c := range spec.Hangar.Components {
		for _, flag := range slices.Sorted(maps.Keys(c.ExtraArgs)) {
			validateFlag(c, flag, clusterspec.FlagField(i, flag), found)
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
	entries := clusterspec.ListEntries(value)
	for _, entry := range entries {
		if clusterspec.DisablesGuard(flag, entry) {
			found.Add(field, "the cluster's safety depends on "+strings.TrimPrefix(entry, "-"),
				"remove "+entry+" from the list")
		}
	}
	// The server would start, and then fail as it begins to serve HTTP/2.
	needed := tls.CipherSuiteName(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)
	if flag == "tls-cipher-suites" && len(entries) > 0 && !slices.Contains(entries, needed) {
		found.Add(field, c.Name+" cannot serve with these ciphers",
			"add "+needed+", or use spec.configuration.apiServer.tlsSecurityProfile")
	}
}
