package nodeagent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/store"
)

// gatesDropIn sorts before the pool's own settings, which win.
const gatesDropIn = ignition.KubeletDropIns + "/15-gates.conf"

// passOnGates gives the kubelet those of the cluster's feature gates that its help lists. It would not start with
// another, such as one that is newer than it is.
func (d Disk) passOnGates(ctx context.Context, s ignition.Settings) error {
	if len(s.FeatureGates) == 0 {
		return os.RemoveAll(d.path(gatesDropIn))
	}
	help, err := store.Try(ctx, d.path(ignition.KubeletProgram), "--help")
	if err != nil {
		return fmt.Errorf("asking the kubelet for its feature gates: %w", err)
	}
	known := maps.Clone(s.FeatureGates)
	maps.DeleteFunc(known, func(name string, _ bool) bool {
		return !regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `=true\|false \(`).Match(help)
	})
	data, err := json.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		FeatureGates    map[string]bool `json:"featureGates,omitempty"`
	}{ignition.KubeletKind(), known})
	if err != nil {
		return err
	}
	return d.write(gatesDropIn, 0o644, data)
}
