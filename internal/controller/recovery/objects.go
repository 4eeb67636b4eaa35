// Package recovery keeps a copy of each cluster's API objects beside its data in a home, and creates them again in a
// management API that has lost them.
package recovery

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Objects are all that a management API needs to go on with one cluster. None has a status.
type Objects struct {
	Cluster      v1beta1.HostedCluster      `json:"cluster"`
	ControlPlane v1beta1.HostedControlPlane `json:"controlPlane"`
	// Namespace is the control plane's.
	Namespace corev1.Namespace   `json:"namespace"`
	Pools     []v1beta1.NodePool `json:"pools,omitempty"`
	// Secrets are the control plane's own, and those that the cluster names.
	Secrets    []corev1.Secret    `json:"secrets,omitempty"`
	ConfigMaps []corev1.ConfigMap `json:"configMaps,omitempty"`
}

func path(h home.Home, id string) string { return filepath.Join(h.Plane(id), "objects.json") }

// Read returns the copy of a control plane's objects.
func Read(h home.Home, id string) (Objects, error) { return statefile.Read[Objects](path(h, id)) }

// write never makes the control plane's directory, which would outlive a removal.
func write(h home.Home, id string, objects *Objects) (changed bool, err error) {
	data, err := statefile.Encode(objects)
	if err != nil {
		return false, err
	}
	if old, _ := os.ReadFile(path(h, id)); bytes.Equal(old, data) {
		return false, nil
	}
	err = statefile.Stream(path(h, id), bytes.NewReader(data), statefile.Durable)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
