//go:build linux

package localnode

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/splice"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestWhereANodesConnectionsGo(t *testing.T) {
	c := Cluster{Home: home.Home(t.TempDir()), ID: "plane"}
	Check(t, c.Nodes().Put("node", Node{Spec: v1beta1.LocalNodePoolPlatform{HostPorts: []int32{5432}}}))
	Check(t, gateway.Table(c.Home).Put("other", gateway.Routes{"api": {Listen: netip.MustParseAddrPort("127.0.0.1:20002")}}))
	for name, tc := range map[string]struct{ to, hold, want string }{
		"the outside is reached as it is":           {to: "198.51.100.7:443", want: "198.51.100.7:443"},
		"so is the user's own network":              {to: "10.1.2.3:80", want: "10.1.2.3:80"},
		"the control plane is on loopback":          {to: "192.0.2.2:20001", want: "127.0.0.1:20001"},
		"a sleeping control plane is not woken":     {to: "192.0.2.2:20001", hold: "1"},
		"a port that was asked for is open":         {to: "192.0.2.2:5432", want: "127.0.0.1:5432"},
		"another cluster's control plane is not":    {to: "192.0.2.2:20002"},
		"loopback is closed":                        {to: "127.0.0.1:5432"},
		"so is the address that Linux takes for it": {to: "0.0.0.0:5432"},
		"so is a cloud's metadata":                  {to: "169.254.169.254:80"},
		"the redirect's own port leads nowhere":     {to: "192.0.2.1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			route := gateway.Route{Listen: netip.MustParseAddrPort("0.0.0.0:20001"), Hold: tc.hold}
			Check(t, gateway.Table(c.Home).Put(c.ID, gateway.Routes{"api": route}))
			got, err := c.route(netip.MustParseAddrPort(tc.to))
			if tc.want == "" && !errors.Is(err, splice.ErrRefused) || tc.want != "" && (err != nil || got.String() != tc.want) {
				t.Errorf("it goes to %s (%v)", got, err)
			}
		})
	}
}

func TestQueriesGoToTheFirstNameServerThatAnswers(t *testing.T) {
	listen := func() *net.UDPConn { return Must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t) }
	upstream, own := listen(), listen()
	defer upstream.Close()
	go func() {
		query := make([]byte, maxPacket)
		n, client, _ := upstream.ReadFrom(query)
		_, _ = upstream.WriteTo(append([]byte("answer to "), query[:n]...), client)
	}()
	file := WriteFile(t, "resolv.conf", "# nameserver 127.0.0.3\r\nnameserver\t127.0.0.2 # down\r\nsearch a b\r\nnameserver 127.0.0.1")
	names := resolver{file: file, port: upstream.LocalAddr().(*net.UDPAddr).Port}
	go names.serve(t.Context(), own)

	client := listen()
	defer client.Close()
	Check(t, client.SetDeadline(time.Now().Add(time.Minute)))
	Must(client.WriteTo([]byte("a query"), own.LocalAddr()))(t)
	answer := make([]byte, maxPacket)
	Contains(t, string(answer[:Must(client.Read(answer))(t)]), "answer to a query")
	if domains := names.setting("search"); !slices.Equal(domains, []string{"a", "b"}) {
		t.Errorf("the search domains are %q", domains)
	}
}

func TestSubordinateIDs(t *testing.T) {
	for name, tc := range map[string]struct {
		text        string
		first, free int
	}{
		"a range by name":               {"ada:100000:65536\n", 100000, 165536},
		"by number, with no line's end": {"bob:100000:65536\r\n1000:165536:65536", 165536, 231072},
		"a short range is passed over":  {"# mine\nada:100000:10\n\nada:300000:70000\n", 300000, 370000},
		"another user's does not count": {"adam:500000:65536\n", 0, 565536},
		"none":                          {"", 0, 100000},
	} {
		t.Run(name, func(t *testing.T) {
			first, err := readSubordinate(WriteFile(t, "subuid", tc.text), []string{"1000", "ada"})
			if first != tc.first || (err != nil) != (tc.first == 0) {
				t.Errorf("the first is %d (%v)", first, err)
			}
			if free := firstFreeID(parseSubordinate(tc.text)); free != tc.free {
				t.Errorf("the first free one is %d", free)
			}
		})
	}
}

func TestEachBarToUserNamespacesHasItsFix(t *testing.T) {
	for setting, tc := range map[string]struct{ value, fix string }{
		"user.max_user_namespaces":                     {"0", "max_user_namespaces=15000"},
		"kernel.unprivileged_userns_clone":             {"0", "unprivileged_userns_clone=1"},
		"kernel.apparmor_restrict_unprivileged_userns": {"1", "apparmor_parser"},
		"none": {"", "--privileged"},
	} {
		found := explainUserNamespaces(os.ErrPermission, func(name string) string { return map[string]string{setting: tc.value}[name] })
		Contains(t, Findings{found}.Problems().Error(), tc.fix)
	}
}

func TestOnlyASystemContainerGetsTheNodesBinaries(t *testing.T) {
	for name, tc := range map[string]struct {
		variable string
		args     []string
	}{
		"a user's container": {"A=b", []string{"first", "--flag"}},
		"the system's":       {commandVariable + "=/bin/x y", []string{"/bin/x", "y", "--flag"}},
	} {
		t.Run(name, func(t *testing.T) {
			file := WriteFile(t, "config.json", `{"process": {"args": ["first", "--flag"], "env": ["`+tc.variable+`"],
				"rlimits": [{"hard": 18446744073709551615}]}, "mounts": [{"destination": "/own"}],
				"linux": {"cgroupsPath": "/a", "resources": {"cpu": {}}, "seccomp": {"later": null}}}`)
			Check(t, PrepareContainer([]string{"--root", "/run", "create", "--bundle", filepath.Dir(file), "id"}, false))
			text := Must(os.ReadFile(file))(t)
			var spec containerSpec
			Check(t, json.Unmarshal(text, &spec))
			isSystem := len(tc.args) == 3
			if !slices.Equal(spec.Process.Args, tc.args) || (len(spec.Mounts) > 1) != isSystem ||
				spec.Linux.CgroupsPath != nil || spec.Linux.Resources != nil {
				t.Errorf("it is %s", text)
			}
			Contains(t, string(text), "18446744073709551615", "seccomp", "/own")
		})
	}
}

func TestKubeProxyKeepsItsUsersOtherSettings(t *testing.T) {
	fitted := filepath.Join(t.TempDir(), "fitted")
	Check(t, fitKubeProxyConfig(WriteFile(t, "config", "mode: iptables\nconntrack: {tcpBeLiberal: true}\n"), fitted))
	Contains(t, string(Must(os.ReadFile(fitted))(t)), `"mode":"nftables"`, `"tcpBeLiberal":true`, `"maxPerCore":0`)
}
