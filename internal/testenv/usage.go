package testenv

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Standbys lists the IDs that the operator has called ready, in that order.
func (h *Hangar) Standbys(t testing.TB) (ids []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`a standby is ready" id=(\w+)`).FindAllStringSubmatch(h.OK(t, "logs", "--system", "operator"), -1) {
		if !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

// DiskUse is what a folder takes up, in bytes.
func DiskUse(t testing.TB, dir string) int64 {
	t.Helper()
	return Must(strconv.ParseInt(strings.Fields(Run(t, Command(t, "du", "-sB1", dir)).OK(t))[0], 10, 64))(t)
}
