package plan

import (
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// listFlags are those to which extraArgs add entries. tls-cipher-suites is not one: it is set in order to allow less.
var listFlags = []string{
	"api-audiences", "controllers", "disable-admission-plugins", "enable-admission-plugins",
	"kubelet-preferred-address-types", "runtime-config",
}

// AddExtraArgs gives a component the user's flags. They replace Hangar's own, except that lists keep Hangar's entries.
func (c Cluster) AddExtraArgs(component string, flags workload.Flags) {
	for name, value := range c.Tuning(component).ExtraArgs {
		flags[name] = c.WithExtraArg(name, flags[name], value)
	}
}

// WithExtraArg returns a flag's value, given Hangar's own and the user's.
func (c Cluster) WithExtraArg(name, own, extra string) string {
	switch {
	case name == "cors-allowed-origins" && own != "" && extra != "":
		return own + "," + extra // its entries may hold commas, in quotes
	case name == "cors-allowed-origins":
		return own + extra
	case name == "api-audiences":
		// Unset, the flag stands for the issuers, which are the audience of every pod's token.
		own = strings.Join(c.issuers(), ",")
	case !slices.Contains(listFlags, name):
		return extra
	}
	// Validation refuses such an entry, but a stored HostedControlPlane may predate that rule.
	entries := slices.DeleteFunc(clusterspec.ListEntries(extra), func(entry string) bool {
		return clusterspec.DisablesGuard(name, entry)
	})
	// The user's entries come first, since the first that matches counts.
	for _, entry := range clusterspec.ListEntries(own) {
		if !slices.ContainsFunc(entries, func(other string) bool { return entryKey(other) == entryKey(entry) }) {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ",")
}

// entryKey is an entry without the =VALUE that those of runtime-config have.
func entryKey(entry string) string {
	key, _, _ := strings.Cut(entry, "=")
	return key
}
