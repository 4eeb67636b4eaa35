package clusterspec

import (
	"fmt"
	"slices"
	"strings"
)

// FlagField is the path of one entry of extraArgs.
func FlagField(component int, flag string) string {
	return fmt.Sprintf("spec.hangar.components[%d].extraArgs[%s]", component, flag)
}

// ListEntries splits a list that has commas between its entries, and perhaps spaces or line breaks around them.
func ListEntries(list string) (entries []string) {
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// DisablesGuard reports whether an entry of a list flag would undo what Hangar switches on for safety.
func DisablesGuard(flag, entry string) bool {
	entry = strings.Trim(entry, `"`) // Kubernetes reads a list as CSV
	switch flag {
	case "disable-admission-plugins":
		return slices.Contains([]string{
			"NodeRestriction", "security.openshift.io/SecurityContextConstraint",
			"network.openshift.io/ExternalIPRanger", "network.openshift.io/RestrictedEndpointsAdmission",
		}, entry)
	case "controllers":
		return slices.Contains([]string{
			"-bootstrapsigner", "-bootstrap-signer-controller", "-tokencleaner", "-token-cleaner-controller",
		}, entry)
	}
	return false
}
