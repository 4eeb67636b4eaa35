package machineconfig_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/distro/openshift/machineconfig"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func pool() ignition.Config {
	return ignition.Config{
		Cluster: ignition.Cluster{
			API: "api.example.com:6443", ServingCA: []byte("serving"), ClientCA: []byte("client"), SSHKeys: []string{"ssh-ed25519 AAAA"},
			Mirrors: registry.Mirrors{{Source: "a.example.com", Mirrors: []string{"b.example.com"}, ByDigest: true}},
		},
		Custom: ignition.Custom{
			Ignition: []json.RawMessage{[]byte(`{"ignition":{"version":"3.2.0"}}`)},
			Kubelet:  []json.RawMessage{[]byte(`{"maxPods":1,"podPidsLimit":2}`), []byte(`{"maxPods":3}`)},
			System:   []ignition.System{{KernelArguments: []string{"nosmt"}, Extensions: []string{"usbguard"}}},
			Runtime:  []json.RawMessage{[]byte(`{"logLevel":"debug"}`)},
			Mirrors:  registry.Mirrors{{Source: "c.example.com", ByTag: true, NeverContactSource: true}},
		},
		OpenShift: &ignition.OpenShift{Cluster: openshift.Config{
			InfraID: "id", Domain: "example.com", API: "https://api.example.com:6443", NetworkType: "OVNKubernetes", Services: []string{"172.31.0.0/16"},
			Pods: []openshift.PodRange{{CIDR: "10.132.0.0/14", HostPrefix: 23}}, Proxy: openshift.Proxy{HTTP: "http://proxy.example.com"}, Except: []string{".svc"},
		}},
	}
}

func TestWhatTheOperatorIsGiven(t *testing.T) {
	tools := machineconfig.Tools{Release: v1beta1.PinnedRelease{Image: "release", Version: "4.21.0"}, References: []byte("{}"), Templates: map[string][]byte{"worker/a.yaml": []byte("a")}}
	task := Must(machineconfig.Task(tools, pool(), map[string]bool{"On": true, "Off": false}))(t)
	var text strings.Builder
	for _, step := range task.Steps {
		fmt.Fprintf(&text, "run %s %s\n", step.Program.Name, strings.Join(step.Args(0), "\n    "))
	}
	for _, name := range slices.Sorted(maps.Keys(task.Files)) {
		fmt.Fprintf(&text, "file %s\n    %s\n", name, task.Files[name])
	}
	const golden = "testdata/task.golden"
	if *update {
		Check(t, os.WriteFile(golden, []byte(text.String()), 0o644))
	}
	if diff := gocmp.Diff(string(Must(os.ReadFile(golden))(t)), text.String()); diff != "" {
		t.Errorf("run with -update if this is meant:\n%s", diff)
	}
}

func TestOnlyAFirstBootInstallsTheOperatingSystem(t *testing.T) {
	const firstBoot = "/etc/ignition-machine-config-encapsulated.json"
	payload := func(system, motd, token string) string {
		rendered := Must(machineconfig.Read(map[string][]byte{"rendered-master-1.yaml": nil, "rendered-worker-2.yaml": []byte(`{metadata: {name: rendered-worker-2}, spec: {osImageURL: ` + system +
			`, config: {ignition: {version: 3.5.0}, storage: {files: [{path: /etc/motd, contents: {source: "data:,` + motd + `"}}]}}}}`)}))(t)
		return string(Must(ignition.Delivery{BootstrapToken: token}.Payload(Must(ignition.RenderOpenShift(pool(), "a/b", rendered))(t), pool().Cluster))(t))
	}
	joining := payload("one", "a", "the-token")
	Contains(t, IgnitionFile(t, joining, firstBoot), `"osImageURL":"one"`)
	Contains(t, IgnitionFile(t, joining, "/etc/kubernetes/kubeconfig"), "the-token")
	if IgnitionFile(t, payload("one", "a", ""), firstBoot) != "" {
		t.Error("a running node would be told to install its system again")
	}
	system := func(payload string) string {
		return Must(statefile.Decode[ignition.Settings]([]byte(IgnitionFile(t, payload, ignition.SettingsFile))))(t).System
	}
	if system(joining) != system(payload("one", "b", "")) || system(joining) == system(payload("two", "a", "")) {
		t.Error("the system is named by more, or less, than what a first boot installs")
	}
}
