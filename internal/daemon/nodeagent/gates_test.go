package nodeagent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAKubeletGetsOnlyTheGatesThatItKnows(t *testing.T) {
	d := Disk(t.TempDir())
	Check(t, os.MkdirAll(filepath.Dir(d.path(ignition.KubeletProgram)), 0o700))
	Check(t, os.Symlink(filepath.Join(KubernetesDir(t, OldestKubernetes), "kubelet"), d.path(ignition.KubeletProgram)))
	// The last came with Kubernetes 1.34.
	gates := map[string]bool{"ImageVolume": true, "NodeSwap": false, "Volume": true, "EnvFiles": true}
	Check(t, d.passOnGates(t.Context(), ignition.Settings{FeatureGates: gates}))
	Contains(t, string(Must(os.ReadFile(d.path(gatesDropIn)))(t)), `"featureGates":{"ImageVolume":true,"NodeSwap":false}`)
	Check(t, d.passOnGates(t.Context(), ignition.Settings{}))
	if d.exists(gatesDropIn) {
		t.Error("the gates are left")
	}
}
