// Package cidrs has operations on lists of address ranges.
package cidrs

import (
	"net/netip"
	"slices"
	"strings"
)

// Covers reports whether one of some ranges holds all of another.
func Covers(ranges []netip.Prefix, other netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool {
		return p.Bits() <= other.Bits() && p.Contains(other.Addr())
	})
}

// Join writes ranges as a flag takes them.
func Join(ranges []netip.Prefix) string { return strings.Join(Strings(ranges), ",") }

// Strings has each range as text, and is nil if there is none.
func Strings(ranges []netip.Prefix) (texts []string) {
	for _, p := range ranges {
		texts = append(texts, p.String())
	}
	return texts
}
