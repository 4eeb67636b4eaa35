package lifecycle_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// realRelease has the gates of a version of OpenShift, and the Kubernetes of its minor.
func realRelease(t *testing.T, minor string) v1beta1.PinnedRelease {
	files := manifests.Files{}
	for _, path := range Data(t, "full-payload/"+minor+"/*/*featureGate-Hypershift-Default.yaml") {
		files[filepath.Base(path)] = Must(os.ReadFile(path))(t)
	}
	sets := Must(files.Parse())(t).FeatureSets(4)
	return v1beta1.PinnedRelease{Version: minor + ".0", KubernetesVersion: FullPayloadKubernetes(minor), FeatureSets: sets}
}

// tryGates has upstream's API server check those of a list of gates that it knows.
func tryGates(t *testing.T, version, emulate, list string) Result {
	server := filepath.Join(KubernetesDir(t, version), "kube-apiserver")
	help := Run(t, Command(t, server, "--help")).OK(t)
	gates := slices.DeleteFunc(strings.Split(list, ","), func(gate string) bool {
		name, _, _ := strings.Cut(gate, "=")
		return !strings.Contains(help, "kube:"+name+"=")
	})
	if len(gates) == 0 {
		t.Fatalf("upstream knows none of %s", list)
	}
	return Run(t, Command(t, server, "--emulated-version="+emulate, "--feature-gates="+strings.Join(gates, ","), "--version"))
}

func TestTheTrialOfARealUpgradeHasGatesThatItsAPIServerTakes(t *testing.T) {
	for _, minors := range [][2]string{{"4.19", "4.20"}, {"4.20", "4.21"}} {
		t.Run(minors[0]+" to "+minors[1], func(t *testing.T) {
			from, to := realRelease(t, minors[0]), realRelease(t, minors[1])
			c := running(t)
			c.Running.Release = from
			c.Wanted.Spec.ReleaseImage, c.Wanted.Spec.Hangar.Release = "new", to
			step(t, c, healthy()) // the snapshot
			_, shape := step(t, c, healthy())
			trial, emulate := shape.Release, shape.Emulate
			tryGates(t, trial.KubernetesVersion, emulate, trial.FeatureSets[manifests.DefaultFeatureSet]).OK(t)
			if minors[0] == "4.19" {
				// Its own list has gates that OpenShift carried back from the next minor.
				tryGates(t, trial.KubernetesVersion, emulate, from.FeatureSets[manifests.DefaultFeatureSet]).Fails(t, "StreamingCollectionEncoding")
			}
		})
	}
}
