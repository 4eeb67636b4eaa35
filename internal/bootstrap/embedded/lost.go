package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/recovery"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/kinds"
)

// checkManagement keeps the management API from starting empty while clusters depend on it. If all of it is gone and
// every cluster can be adopted, it changes the settings so that a new one is made. Damaged files are never replaced.
func checkManagement(h home.Home, s *Settings) error {
	if !s.Initialized {
		return nil
	}
	volume := supervisor.Volume{Home: h, Group: s.ID, Unit: v1beta1.Etcd}
	dataErr := volume.Check()
	_, keysErr := os.Stat(pkiPath(h, s.ID))
	if dataErr == nil && keysErr == nil {
		return nil
	}
	ids := tenantPlanes(h)
	adoptable := !slices.ContainsFunc(ids, func(id string) bool {
		_, err := recovery.Read(h, id)
		return err != nil
	})
	if adoptable && volume.CheckExists() != nil && errors.Is(keysErr, fs.ErrNotExist) {
		s.Initialized = false
		return nil
	}

	cause := dataErr
	if cause == nil {
		cause = keysErr
	}
	advice := fmt.Sprintf("  put the files back; or move %s out of the home, "+
		"and `hangar up` makes a new management API and takes the clusters back", h.Plane(s.ID))
	if !adoptable {
		advice = "  put the files back; or leave this home as it is, " +
			"and restore the clusters' backups under another HANGAR_HOME"
	}
	return fmt.Errorf("the management API's data is gone: %w\n%s%s", cause, describePlanes(h, ids), advice)
}

// tenantPlanes lists the control planes that have a directory or a record, and are neither the management API's, nor
// standbys, nor being removed.
func tenantPlanes(h home.Home) []string {
	ids, _ := supervisor.PlaneIDs(h)
	entries, _ := os.ReadDir(h.Planes())
	for _, entry := range entries {
		if (supervisor.Volume{Home: h, Group: entry.Name(), Unit: v1beta1.Etcd}).Used() {
			ids = append(ids, entry.Name())
		}
	}
	slices.Sort(ids)
	standbys := standby.IDs(h)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool {
		return isManagement(id) || slices.Contains(standbys, id) || supervisor.Removing(h, id)
	})
}

// describePlanes returns a line for each.
func describePlanes(h home.Home, ids []string) string {
	var text strings.Builder
	for _, id := range ids {
		name := "a cluster whose name is not on record"
		if objects, err := recovery.Read(h, id); err == nil {
			name = "cluster " + client.ObjectKeyFromObject(&objects.Cluster).String()
		}
		fmt.Fprintf(&text, "%s has its data in %s\n", name, h.Plane(id))
	}
	return text.String()
}

// findOrphans describes the control planes that the operator could not adopt as it started.
func findOrphans(ctx context.Context, h home.Home) (string, error) {
	before := tenantPlanes(h)
	if len(before) == 0 {
		return "", nil
	}
	c, err := connect(h)
	if err != nil {
		return "", err
	}
	known, err := recovery.KnownIDs(ctx, c)
	if err != nil {
		return "", err
	}
	unknown := slices.DeleteFunc(before, known.Has)
	if len(unknown) == 0 {
		return "", nil
	}
	// A cluster may have been destroyed meanwhile.
	after := tenantPlanes(h)
	return describePlanes(h, slices.DeleteFunc(unknown, func(id string) bool { return !slices.Contains(after, id) })), nil
}

func connect(h home.Home) (client.Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout = -1, 30*time.Second
	return client.New(config, kinds.ClientOptions())
}
