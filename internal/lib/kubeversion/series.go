package kubeversion

import (
	"fmt"
	"strings"
	"time"
)

// A Series is one minor version that Hangar supports, with all that differs from minor to minor.
type Series struct {
	// Version is the one that the minor stands for.
	Version string `json:"version"`
	// EndOfLife is the day of the project's last fixes.
	EndOfLife string `json:"endOfLife"`
	CoreDNS   string `json:"coreDNS"`
	// CgroupV1 says that its kubelet runs on cgroups of version 1 without failCgroupV1: false.
	CgroupV1 bool `json:"cgroupV1"`
}

// Supported lists them, newest first.
func Supported() []Series {
	return []Series{
		{"1.37.2", "2027-10-28", "v1.14.6", false},
		{"1.36.3", "2027-06-28", "v1.14.2", false},
		{"1.35.4", "2027-02-28", "v1.13.1", false},
		{"1.34.3", "2026-10-27", "v1.12.1", true},
		{"1.33.4", "2026-06-28", "v1.12.1", true},
		{"1.32.3", "2026-02-28", "v1.12.1", true},
	}
}

// Newest is the version of the newest.
func Newest() string { return Supported()[0].Version }

// Oldest is the oldest.
func Oldest() Series { return Supported()[len(Supported())-1] }

// SeriesOf returns a version's, or the nearest.
func SeriesOf(version string) Series {
	for _, s := range Supported() {
		if Minor(s.Version) <= Minor(version) {
			return s
		}
	}
	return Oldest()
}

// Name is its minor, as in 1.34.
func (s Series) Name() string { return fmt.Sprint("1.", Minor(s.Version)) }

// Expand turns latest, or a supported minor, into a whole version. Any other text stays as it is.
func Expand(text string) string {
	for _, s := range Supported() {
		if text == "latest" || s.Name() == strings.TrimPrefix(text, "v") {
			return s.Version
		}
	}
	return text
}

// PastEndOfLife says so of a version, or returns "". Of a minor that is not in the table it knows nothing.
func PastEndOfLife(version string, now time.Time) string {
	s := SeriesOf(version)
	if Minor(s.Version) != Minor(version) || now.UTC().Format(time.DateOnly) <= s.EndOfLife {
		return ""
	}
	return fmt.Sprintf("Kubernetes %s reached its end of life on %s, and gets no security fixes", s.Name(), s.EndOfLife)
}
