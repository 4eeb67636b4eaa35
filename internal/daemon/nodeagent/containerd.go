package nodeagent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	toml "github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

const (
	containerdUnit = "containerd.service"
	containerdFile = "/etc/containerd/config.toml"
	// containerdDropIn sorts after those that the system came with.
	containerdDropIn = ignition.UnitDir + "/" + containerdUnit + ".d/zz-hangar-config.conf"
	editedHeader     = "# Hangar has set the registry's config_path. `hangar leave` puts back what was here before.\n"
	imagesPlugin     = "io.containerd.cri.v1.images"
	criPlugin        = "io.containerd.grpc.v1.cri"
)

// A containerd is the process behind a runtime's socket.
type containerd struct {
	binary, configFile string
	// version1 says that it keeps its registries in the CRI plugin.
	version1 bool
}

// findContainerd has no binary if something else listens there.
func findContainerd(ctx context.Context, r containerRuntime) (c containerd) {
	c.version1 = r.hostsDirs != nil
	conn, err := new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(r.endpoint, "unix://"))
	if err != nil {
		return c
	}
	defer conn.Close()
	socket, err := conn.(*net.UnixConn).File()
	if err != nil {
		return c
	}
	defer socket.Close()
	peer, err := unix.GetsockoptUcred(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return c
	}
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", peer.Pid))
	if args := strings.Split(string(command), "\x00"); path.Base(args[0]) == "containerd" {
		c.binary, c.configFile = fmt.Sprintf("/proc/%d/exe", peer.Pid), configFileOf(args)
	}
	return c
}

func configFileOf(args []string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains([]string{"--config", "-config", "-c"}, name):
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return containerdFile
}

// ignoresMirrors reports whether a runtime is a containerd that is known not to read the mirrors' files.
func ignoresMirrors(ctx context.Context, r containerRuntime) (containerd, bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	c := findContainerd(ctx, r)
	if c.version1 {
		return c, !slices.Contains(r.hostsDirs, ignition.ContainerdHosts)
	}
	if c.binary == "" {
		return c, false
	}
	dump := exec.CommandContext(ctx, c.binary, "config", "dump")
	if c.configFile != containerdFile {
		dump.Args = slices.Insert(dump.Args, 1, "--config", c.configFile)
	}
	out, err := dump.Output()
	var config struct {
		Plugins map[string]struct {
			Registry struct {
				ConfigPath string `toml:"config_path"`
			}
		}
	}
	if err != nil || toml.Unmarshal(out, &config) != nil {
		return c, false
	}
	// The default of version 2 is a list with this directory, but its transfer service takes a list for one path.
	return c, config.Plugins[imagesPlugin].Registry.ConfigPath != ignition.ContainerdHosts
}

func (c containerd) advice() string {
	plugin := imagesPlugin
	if c.version1 {
		plugin = criPlugin
	}
	return fmt.Sprintf("set config_path = %q under [plugins.%q.registry] in its config.toml, and restart it",
		ignition.ContainerdHosts, plugin)
}

// canConfigure reports whether the agent can follow that advice itself. Flatcar has its file under /usr.
func (d Disk) canConfigure(c containerd) bool {
	if !d.hasSystemd() || c.configFile != containerdFile && !strings.HasPrefix(c.configFile, "/usr/share/") {
		return false
	}
	config, _ := os.ReadFile(d.path(c.configFile))
	_, err := withMirrorDirectory(config)
	return err == nil
}

// withMirrorDirectory sets config_path in a configuration of any version, which may be empty.
func withMirrorDirectory(config []byte) ([]byte, error) {
	root := map[string]any{}
	if err := toml.Unmarshal(config, &root); err != nil {
		return nil, err
	}
	if len(root) == 0 {
		root["version"] = int64(2)
	}
	plugin := imagesPlugin
	switch root["version"] {
	case nil, int64(1):
		plugin = "cri"
	case int64(2):
		plugin = criPlugin
	}
	table := root
	for _, key := range []string{"plugins", plugin, "registry"} {
		if _, there := table[key].(map[string]any); !there {
			table[key] = map[string]any{}
		}
		table = table[key].(map[string]any)
	}
	mirrors, _ := table["mirrors"].(map[string]any)
	if dirs, _ := table["config_path"].(string); len(mirrors) > 0 || dirs != "" && !strings.Contains(dirs, ignition.ContainerdHosts) {
		return nil, errors.New("it has mirrors of its own, which would be lost")
	}
	table["config_path"] = ignition.ContainerdHosts
	edited, err := toml.Marshal(root)
	return append([]byte(editedHeader), edited...), err
}

// pointAtMirrors has containerd read the mirrors' files, unless it does. Its pods outlast the restart.
func (d Disk) pointAtMirrors(ctx context.Context, r containerRuntime) error {
	c, ignores := ignoresMirrors(ctx, r)
	if !ignores {
		return nil
	}
	if !d.canConfigure(c) {
		return errors.New(c.advice())
	}
	config, _ := os.ReadFile(d.path(c.configFile)) // it needs none
	edited, err := withMirrorDirectory(config)
	if err != nil {
		return err
	}
	if at := d.path(containerdFile); !d.hasEditedContainerd() {
		if err := os.Link(at, at+original); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := d.write(containerdFile, 0o600, edited); err != nil {
		return err
	}
	if c.configFile != containerdFile {
		if err := d.write(containerdDropIn, 0o644, []byte("[Service]\nEnvironment=CONTAINERD_CONFIG="+containerdFile+"\n")); err != nil {
			return err
		}
	}
	return restartContainerd(ctx)
}

func (d Disk) hasEditedContainerd() bool {
	config, _ := os.ReadFile(d.path(containerdFile))
	return bytes.HasPrefix(config, []byte(editedHeader))
}

func restartContainerd(ctx context.Context) error {
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	return systemctl(ctx, "restart", containerdUnit)
}

// restoreContainerd undoes pointAtMirrors, from containerd's next start.
func (d Disk) restoreContainerd() error {
	if !d.hasEditedContainerd() {
		return nil
	}
	return d.restore([]string{containerdFile, containerdDropIn}, func() error { return nil })
}
