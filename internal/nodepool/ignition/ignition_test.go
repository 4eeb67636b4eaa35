package ignition_test

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func config() ignition.Config {
	return ignition.Config{Kubelet: ignition.Kubelet{Version: "1.34.3"}, Cluster: ignition.Cluster{
		API: "api.example.com:6443", Konnectivity: "api.example.com:8091", Ignition: "api.example.com:9090",
		Advertised: netip.MustParseAddrPort("172.20.0.1:6443"), Tunnel: netip.MustParseAddrPort("172.20.0.1:8091"), DNS: netip.MustParseAddr("172.31.0.10"),
		ServingCA: []byte("serving"), ClientCA: []byte("client"),
	}}
}

func payload(t testing.TB, c ignition.Config) string {
	sum := strings.Repeat("a", 64)
	return string(Must(ignition.Delivery{Kubelet: sum}.Payload(Must(ignition.Render(c, "clusters/demo"))(t), c.Cluster))(t))
}

func read(text string) (ignition.Custom, error) {
	documents, problems := userfile.Documents("config", []byte(text))
	custom, more := ignition.ReadCustom(documents)
	return custom, append(problems, more...).Err()
}

func machineConfig(name, spec string) string {
	return "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata:\n  name: " + name + "\nspec:\n  " + spec + "\n"
}

func files(list string) string {
	return "config: {ignition: {version: 3.2.0}, storage: {files: [" + list + "]}}"
}

// A change of these values would roll every node of every user at an upgrade of Hangar.
func TestHashesNeverChange(t *testing.T) {
	full := config()
	full.Cluster.PullSecret, full.Cluster.TrustBundle, full.Cluster.SSHKeys = []byte("{}"), []byte("trust"), []string{"key"}
	full.Cluster.PodNetwork, full.Cluster.Proxy = []netip.Prefix{netip.MustParsePrefix("10.132.0.0/14")}, ignition.Proxy{HTTP: "http://a", HTTPS: "http://b", Except: []string{"c"}}
	full.Cluster.Mirrors, full.Kubelet.Image = registry.Mirrors{{Source: "a.example", Mirrors: []string{"b.example"}, ByDigest: true}}, "sha256:0"
	full.Custom = Must(read(machineConfig("a", files("{path: /a}")) + "---\n{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, spec: {kubeletConfig: {maxPods: 9}}}"))(t)
	if got := config().Hash() + " " + full.Hash(); got != "e636ae11 28b4d92e" {
		t.Errorf("the hashes are %s", got)
	}
}

func TestHowAFileWasSavedChangesNoHash(t *testing.T) {
	clean := machineConfig("b", files("{path: /a, contents: {source: 'data:,later'}}")) + "---\n" + machineConfig("a", files("{path: /a, contents: {source: 'data:,earlier'}}"))
	c := config()
	if c.Custom = Must(read(clean))(t); IgnitionFile(t, payload(t, c), "/a") != "later" {
		t.Error("the MachineConfig whose name sorts last does not win")
	}
	for form, text := range AsPeopleSaveIt(t, clean) {
		other := c
		if other.Custom = Must(read(string(Must(userfile.Text([]byte(text)))(t))))(t); other.Hash() != c.Hash() {
			t.Errorf("%s gives another hash", form)
		}
	}
}

func TestBadConfigsSayWhatToMend(t *testing.T) {
	kubelet := func(spec string) string {
		return "{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, spec: " + spec + "}"
	}
	for text, want := range map[string]string{
		machineConfig("a", "kernelType: fast"):                                                                         "config:6: spec.kernelType: CoreOS has no kernel",
		machineConfig("a", "confg: {}"):                                                                                "confg",
		machineConfig("a", "config: {ignition: {version: 2.2.0}}"):                                                     "3.0.0 to 3.5.0",
		machineConfig("a", "config: {storage: {}}"):                                                                    "ignition.version",
		machineConfig("a", files("{path: /a, content: x}")):                                                            "content",
		machineConfig("a", files("{path: a}")):                                                                         "path not absolute",
		machineConfig("a", files("{path: /a, mode: 644}")):                                                             "420 is 0644",
		machineConfig("a", files("{path: /etc/hangar/node.json}")):                                                     "Hangar's own",
		machineConfig("a", files("{path: /a, contents: {source: 'https://example.com/a'}}")):                           "data: URL",
		machineConfig("a", files("{path: /a, contents: {source: 'data:,a', compression: gzip}}")):                      "storage.files[0].contents",
		machineConfig("a", "config: {ignition: {version: 3.2.0}, passwd: {users: [{name: bob}]}}"):                     "manages no users",
		machineConfig("a", "config: {ignition: {version: 3.2.0}, storage: {disks: [{device: /dev/sdb}]}}"):             "storage.disks",
		machineConfig("a", "config: {ignition: {version: 3.2.0, config: {merge: [{source: 'https://example.com'}]}}}"): "running machine",
		machineConfig("a", "config: {ignition: {version: 3.4.0}, kernelArguments: {shouldExist: [a]}}"):                "kernelArguments",
		kubelet("{kubeletConfig: {maxPod: 3}}"):                                                                        "maxPod",
		kubelet("{kubeletConfig: {maxPods: many}}"):                                                                    "maxPods",
		kubelet("{kubeletConfig: {authentication: {anonymous: {enabled: true}}}}"):                                     "guard the node",
		kubelet("{autoSizingReserved: true}"):                                                                          "autoSizingReserved",
		"{apiVersion: machineconfiguration.openshift.io/v1, kind: ClusterImagePolicy}":                                 "use a MachineConfig",
	} {
		_, err := read(text)
		ErrorContains(t, err, want)
	}
}

// readEnvironment follows systemd's rules for values in double quotes.
func readEnvironment(text string) (variables []string) {
	for _, found := range regexp.MustCompile(`(?s)(\w+)="((?:[^"\\]|\\.)*)"\n`).FindAllStringSubmatch(text, -1) {
		variables = append(variables, found[1]+"="+regexp.MustCompile("\\\\([\"\\\\$`])").ReplaceAllString(found[2], "$1"))
	}
	return variables
}

func TestUsersTextStaysText(t *testing.T) {
	plain := config()
	plain.Cluster.Proxy.HTTP = "x"
	usual := Must(ignition.Render(plain, ""))(t).Systemd
	Property(t, func(r *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a \"'\\$`\n%;#=[")), 1, 20, -1).Draw(r, "text")
		c := config()
		c.Cluster.Proxy, c.Cluster.SSHKeys = ignition.Proxy{HTTP: text, Except: []string{text}}, ignition.SSHKeys(text)
		whole := payload(t, c)
		if got := readEnvironment(IgnitionFile(t, whole, ignition.ProxyFile)); !slices.Equal(got, []string{"HTTP_PROXY=" + text, "NO_PROXY=" + text}) {
			r.Fatalf("the variables are %q", got)
		}
		parsed := Must(ignition.Parse([]byte(whole)))(t)
		if !reflect.DeepEqual(parsed.Systemd, usual) || slices.ContainsFunc(c.Cluster.SSHKeys, func(key string) bool { return strings.Contains(key, "\n") }) {
			r.Fatal("the text reached a unit, or a key has two lines")
		}
	})
}

func TestMirrorsReachBothRuntimes(t *testing.T) {
	c := config()
	c.Cluster.Mirrors = registry.Mirrors{
		{Source: "a.example/team", Mirrors: []string{"m.example/x"}, ByDigest: true, NeverContactSource: true},
		{Source: "b.example:5000", Mirrors: []string{"m.example/b"}, ByTag: true, NeverContactSource: true},
		{Source: "*.c.example", Mirrors: []string{"m.example/c"}, ByTag: true, ByDigest: true},
	}
	whole := payload(t, c)
	for host, only := range map[string]bool{"a.example": false, "b.example:5000": true, "_default": false} {
		if text := IgnitionFile(t, whole, ignition.ContainerdHosts+"/"+host+"/hosts.toml"); !strings.Contains(text, ignition.MirrorAddress) || strings.Contains(text, "server") != only {
			t.Errorf("%s has:\n%s", host, text)
		}
	}
	Contains(t, IgnitionFile(t, whole, ignition.RegistriesFile), "prefix = 'a.example/team'", "blocked = true", "'digest-only'", "'tag-only'", "prefix = '*.c.example'")
}

func TestOnlyCredentialsKeepAShape(t *testing.T) {
	first := ignition.Config{Cluster: ignition.Cluster{PullSecret: []byte("first")}}
	// Nodes and servers have this name on record from the time when a shape had the credentials too.
	if first.Shape() != first.Hash() {
		t.Errorf("the first shape is %s, want %s", first.Shape(), first.Hash())
	}
	for name, c := range map[string]struct {
		change func(*ignition.Config)
		keeps  bool
	}{
		"a pull secret": {func(c *ignition.Config) { c.Cluster.PullSecret = nil }, true},
		"an SSH key":    {func(c *ignition.Config) { c.Cluster.SSHKeys = []string{"key"} }, true},
		"a CA":          {func(c *ignition.Config) { c.Cluster.ClientCA = []byte("CA") }, true},
		"a kubelet":     {func(c *ignition.Config) { c.Kubelet.Version = "1.35.0" }, false},
		"a gate":        {func(c *ignition.Config) { c.Kubelet.FeatureGates = map[string]bool{"A": true} }, false},
	} {
		next := first
		next.LastShape = first.NamedShape()
		c.change(&next)
		if next.Hash() == first.Hash() || (next.Shape() == first.Shape()) != c.keeps {
			t.Errorf("%s: the hash is %s, and the shape %s", name, next.Hash(), next.Shape())
		}
	}
}

func TestTheOperatingSystemIsOnlyCoreOSs(t *testing.T) {
	documents, _ := userfile.Documents("config", []byte(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a}, spec: {kernelArguments: [nosmt]}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: ContainerRuntimeConfig, metadata: {name: b}, spec: {containerRuntimeConfig: {logLevel: debug}}}`))
	custom, problems := ignition.ReadCustom(documents)
	Check(t, problems.Err())
	Contains(t, string(Must(json.Marshal(custom))(t)), `"system":[{"kernelArguments":["nosmt"]}]`, `"runtime":[{"logLevel":"debug"}]`)
	ErrorContains(t, custom.NeedsCoreOS.Err(), "spec.kernelArguments", "configures the container runtime only with an OpenShift release")
}
