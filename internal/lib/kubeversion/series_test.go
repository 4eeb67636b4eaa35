package kubeversion

import (
	"testing"
	"time"
)

func TestEndOfLife(t *testing.T) {
	for name, c := range map[string]struct {
		version, day string
		past         bool
	}{
		"on its last day it lives":     {"1.34.0", "2026-10-27", false},
		"on the next it does not":      {"1.34.9+build", "2026-10-28", true},
		"a newer minor has its own":    {"1.35.0", "2026-10-28", false},
		"an unknown minor has no date": {"1.99.0", "2099-01-01", false},
		"nor has what is no version":   {"", "2099-01-01", false},
	} {
		now, _ := time.Parse(time.DateOnly, c.day)
		if said := PastEndOfLife(c.version, now.Add(23*time.Hour)); (said != "") != c.past {
			t.Errorf("%s: got %q", name, said)
		}
	}
}

func TestNoMinorIsLeftOut(t *testing.T) {
	for i, s := range Supported() {
		if _, err := time.Parse(time.DateOnly, s.EndOfLife); err != nil || Minor(s.Version) != Minor(Newest())-i || Expand(s.Name()) != s.Version {
			t.Errorf("row %d is %+v", i, s)
		}
	}
}
