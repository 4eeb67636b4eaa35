package nodeagent

import (
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestContainerdIsPointedAtTheMirrors(t *testing.T) {
	const setting = "]\nconfig_path = '/etc/containerd/certs.d'\n"
	for name, tc := range map[string]struct {
		config string
		want   []string
	}{
		"no file":                   {"", []string{"version = 2", "'io.containerd.grpc.v1.cri'.registry" + setting}},
		"Docker's, with no version": {`disabled_plugins = ["zfs"]`, []string{"'zfs'", "plugins.cri.registry" + setting}},
		"version 2 keeps the rest":  {"version = 2\r\nroot = \"/data\"\r\n", []string{"root = '/data'", "grpc.v1.cri'.registry" + setting}},
		"version 3, with its default": {
			"version = 3\n[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/etc/containerd/certs.d:/etc/docker/certs.d'",
			[]string{"cri.v1.images'.registry" + setting},
		},
		"mirrors of its own are not lost":    {"version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.'docker.io']", nil},
		"a directory of its own is not lost": {"version = 2\nplugins.'io.containerd.grpc.v1.cri'.registry.config_path = '/own'", nil},
	} {
		t.Run(name, func(t *testing.T) {
			edited, err := withMirrorDirectory([]byte(tc.config))
			if tc.want == nil {
				ErrorContains(t, err, "mirrors of its own")
				return
			}
			Check(t, err)
			Contains(t, string(edited), tc.want...)
		})
	}
}

func TestContainerdsFileIsReadFromItsArguments(t *testing.T) {
	for command, want := range map[string]string{
		"containerd":                     containerdFile,
		"containerd --config /a -l info": "/a",
		"containerd -c=/b":               "/b",
		"containerd --config":            containerdFile,
	} {
		if got := configFileOf(strings.Fields(command)); got != want {
			t.Errorf("%s reads %s, not %s", command, want, got)
		}
	}
}
