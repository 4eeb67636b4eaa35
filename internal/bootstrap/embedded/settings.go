package embedded

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Settings are what a home remembers from one `up` to the next.
type Settings struct {
	// ID is the management API's control plane.
	ID          string     `json:"id"`
	BindAddress netip.Addr `json:"bindAddress"`
	// MetricsAddress, if valid, is where the operator serves its metrics.
	MetricsAddress netip.AddrPort `json:"metricsAddress,omitzero"`
	// Registry holds the mirrors, CAs and credentials of the management side itself.
	Registry registry.Settings `json:"registry,omitzero"`
	// Standbys are the control planes to keep started for new clusters.
	Standbys standby.Settings `json:"standbys,omitzero"`
	// Policy is what the operator applies to every cluster.
	Policy Policy `json:"policy,omitzero"`
	// Release runs the management API.
	Release v1beta1.PinnedRelease `json:"release,omitzero"`
	// DefaultVersion is the Kubernetes of a cluster that names none, as the last `up` found it.
	DefaultVersion string `json:"defaultVersion,omitempty"`
	// Initialized says that the management API's keys and data have been made, and must be found.
	Initialized bool `json:"initialized,omitempty"`
}

// Default is DefaultVersion or, until an `up` has looked for that, a version that the home is known to have.
func (s Settings) Default() string { return cmp.Or(s.DefaultVersion, s.Release.Version) }

// Policy holds the choices that the owner of a home makes for all its clusters.
type Policy struct {
	// AllowedEgress is nil until it has been given. An empty list allows nothing.
	AllowedEgress []netip.Prefix `json:"allowedEgress,omitzero"`
	// BackupRecipients are public keys. The private ones are never under the home.
	BackupRecipients backup.DefaultRecipients `json:"backupRecipients,omitzero"`
	BackupDefaults   backup.Defaults          `json:"backupDefaults,omitzero"`
}

// Egress returns the ranges that a spec may open to its control plane. By default that is all of them:
// whoever can create a cluster here can run code as this user anyway.
func (p Policy) Egress() []netip.Prefix {
	if p.AllowedEgress == nil {
		return []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	}
	return p.AllowedEgress
}

// ReadSettings gives an error that matches fs.ErrNotExist for a home that has never been up.
func ReadSettings(h home.Home) (Settings, error) {
	s, err := statefile.Read[Settings](h.Settings())
	if err == nil {
		return s, nil
	}
	if spare, found := spareSettings(h); found {
		return spare, nil
	}
	if planes, _ := os.ReadDir(h.Planes()); len(planes) > 0 && errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%s is missing\n%s  put the file back: nothing has been changed",
			h.Settings(), describePlanes(h, tenantPlanes(h)))
	}
	return s, err
}

// spareSettings reads the copy that is among the operator's files in the supervisor's record.
func spareSettings(h home.Home) (Settings, bool) {
	ids, _ := supervisor.Groups(h).IDs()
	for _, id := range ids {
		if !isManagement(id) {
			continue
		}
		group, _ := supervisor.Groups(h).Get(id)
		if group == nil {
			continue
		}
		for _, unit := range group.Units {
			if s, err := statefile.Decode[Settings](unit.Files[settingsFile].Data); err == nil {
				return s, true
			}
		}
	}
	return Settings{}, false
}

// managementPrefix begins the ID of the management API's control plane. A cluster's ID is hexadecimal.
const managementPrefix = "m"

func isManagement(id string) bool { return strings.HasPrefix(id, managementPrefix) }

func readOrMakeSettings(h home.Home) (Settings, error) {
	s, err := ReadSettings(h)
	if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	id := managementPrefix + strings.ToLower(rand.Text()[:11])
	return Settings{ID: id, BindAddress: netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
}
