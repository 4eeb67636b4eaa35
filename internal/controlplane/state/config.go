package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
)

// A Config is a control plane's spec, with copies of the Secrets and ConfigMaps that it names. The one that last
// worked is stored beside the record, in a Secret of its own because of its size.
type Config struct {
	Spec   v1beta1.HostedControlPlaneSpec `json:"spec"`
	Inputs references.Inputs              `json:"inputs"`
}

// WithRequestsOf returns these settings with the fields of another spec that are never rolled back: those that ask
// for an operation, and those that no component runs with.
func (c Config) WithRequestsOf(other *v1beta1.HostedControlPlaneSpec) Config {
	c.Spec.ReleaseImage = other.ReleaseImage
	c.Spec.PausedUntil = other.PausedUntil
	c.Spec.ControllerAvailabilityPolicy = other.ControllerAvailabilityPolicy
	to, from := &c.Spec.Hangar, &other.Hangar
	to.Release = from.Release
	to.Initialized = from.Initialized
	to.RestartDate = from.RestartDate
	to.Upgrade = from.Upgrade
	to.Backup = from.Backup
	to.RestoreFrom = from.RestoreFrom
	to.CloneFrom = from.CloneFrom
	to.DeletionPolicy = from.DeletionPolicy
	to.TTL = from.TTL
	to.Power = from.Power
	to.SleepAfter = from.SleepAfter
	to.Certificates = from.Certificates
	to.Rotate = from.Rotate
	to.KMSPlugin = from.KMSPlugin
	return c
}

// Digest names the settings alone. The spec has a digest of the inputs.
func (c Config) Digest() string {
	settings := c.WithRequestsOf(&v1beta1.HostedControlPlaneSpec{}).Spec
	data, _ := json.Marshal(settings) // a spec is stored as JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
