package operators

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// These are the cases of public reports against operator-sdk, whose numbers the tests' names have.

func largeBundles(t *testing.T, s site) {
	v1, v2 := Bundle{Package: "large", Version: "1.0.0", Padding: 1200 << 10}, Bundle{Package: "large", Version: "2.0.0", Padding: 600 << 10}
	s.install(t, v1).OK(t)
	s.runs(t, v1)
	s.upgrade(t, v2).OK(t)
	v3 := Bundle{Package: "large", Version: "3.0.0", Padding: 600 << 10}
	s.upgrade(t, v3).OK(t)
	s.runs(t, v3)
}

func newChannel(t *testing.T, s site) {
	s.install(t, Bundle{Package: "channels", Version: "1.0.0", Mode: "OwnNamespace"}).OK(t)
	for _, b := range []Bundle{{Version: "2.0.0", Channels: "fast", Replaces: "1.0.0"}, {Version: "3.0.0", Channels: "edge"}} {
		b.Package, b.Mode = "channels", "OwnNamespace"
		s.upgrade(t, b).OK(t)
		s.runs(t, b)
		s.shows(t, "sub", "{.items[*].spec.channel}", b.Channels)
	}
}

func (w *world) inTheGuest(t *testing.T, s site) {
	s.guest.OK(t, "label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
	s.flags = []string{"--kubeconfig", s.guest.Kubeconfig}
	s.install(t, Bundle{Package: "guest", Version: "1.0.0"}, "--server-image", w.hangarImage, "--timeout=4m").OK(t)
	// Unlike a bare pod, this one comes back.
	s.kubectl(t, "delete", "pods", "--all")
	s.kubectl(t, "wait", "deploy", "--all", "--for=condition=Available", "--timeout=2m")
	v2 := Bundle{Package: "guest", Version: "2.0.0"}
	s.upgrade(t, v2, "--server-image", w.hangarImage).OK(t)
	s.runs(t, v2)
	s.shows(t, "pods", "{.items[*].status.phase}", "Running")
	s.hangar(t, "cleanup", "guest").OK(t)
	s.holds(t)
}

// killedAt ends a command as a power cut would, once it has said some words.
func (s site) killedAt(t *testing.T, words string, args ...string) {
	cmd := s.Command(t, slices.Concat(args, s.flags, []string{"-n", s.namespace})...)
	lines := bufio.NewScanner(Must(cmd.StderrPipe())(t))
	Check(t, cmd.Start())
	for lines.Scan() && !strings.Contains(lines.Text(), words) {
		t.Log(lines.Text())
	}
	_, _ = cmd.Process.Kill(), cmd.Wait()
	Contains(t, lines.Text(), words)
}

func retry(t *testing.T, s site) {
	v1, v2 := Bundle{Package: "retry", Version: "1.0.0"}, Bundle{Package: "retry", Version: "2.0.0"}
	first, second := v1.Folder(t), v2.Folder(t)
	s.killedAt(t, "OLM to connect", "run", "bundle", first)
	s.hangar(t, "cleanup", "retry").OK(t)
	s.holds(t)
	for _, words := range []string{"OLM to connect", "OLM to install", "approved"} {
		s.killedAt(t, words, "run", "bundle", first)
	}
	s.hangar(t, "run", "bundle", first).OK(t)
	for _, words := range []string{"OLM to connect", "approved"} {
		s.killedAt(t, words, "run", "bundle-upgrade", second)
	}
	s.hangar(t, "run", "bundle-upgrade", second).OK(t)
	s.runs(t, v2)
	s.hangar(t, "cleanup", "retry").OK(t)
	s.holds(t)
}

func failedUpgrade(t *testing.T, s site) {
	v1 := Bundle{Package: "undo", Version: "1.0.0", Image: lab.ProbeImage}
	s.install(t, v1).OK(t)
	before := s.kubectl(t, "get", "catsrc", "-o=jsonpath={.items[*].spec}{.items[*].metadata.annotations}")
	for words, broken := range map[string]Bundle{"CSV version requirement not met": {MinKubernetes: "9.0.0"}, "registry.k8s.io/absent": {Image: "registry.k8s.io/absent:1", Channels: "fast"}} {
		broken.Package, broken.Version = "undo", "2.0.0"
		s.upgrade(t, broken, "--timeout=45s").Fails(t, words, "undo.v1.0.0 and its catalog were put back")
		s.runs(t, v1)
		s.shows(t, "catsrc", "{.items[*].spec}{.items[*].metadata.annotations}", before)
		s.shows(t, "sub", "{.items[*].spec.channel} {.items[*].status.currentCSV}", "stable undo.v1.0.0")
	}
	v2 := Bundle{Package: "undo", Version: "2.0.0", Image: lab.ProbeImage}
	s.upgrade(t, v2).OK(t)
	s.runs(t, v2)
}

func causes(t *testing.T, s site) {
	v1, needy := Bundle{Package: "causes", Version: "1.0.0"}, Bundle{Package: "causes", Version: "2.0.0", Needs: "absent"}
	s.upgrade(t, v1).Fails(t, "no Subscription")
	s.install(t, v1).OK(t)
	s.upgrade(t, Bundle{Package: "causes", Version: "1.0.0", Padding: 9}).Fails(t, "already has causes.v1.0.0")
	s.upgrade(t, needy).Fails(t, "needs the API Widget (absent.example.com/v1)")
	// Only OLM can judge a constraint.
	files := Bundle{Package: "causes", Version: "2.0.0"}.Files()
	files["metadata/dependencies.yaml"] = "dependencies: [{type: olm.label, value: {label: absent}}]"
	s.hangar(t, "run", "bundle-upgrade", files.Folder(t), "--timeout=40s").Fails(t, "constraint of the new one cannot be met", "were put back")
	s.runs(t, v1)
}
