package supervisor

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAConfinedProcessConnectsOnlyToItsPorts(t *testing.T) {
	if !CanConfine() {
		t.Skip("this kernel has no Landlock rules for TCP")
	}
	listen := func() int32 {
		socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = socket.Close() })
		return int32(socket.Addr().(*net.TCPAddr).Port)
	}
	own := listen()
	other := listen()
	for _, c := range []struct {
		name     string
		ports    []int32
		to       int32
		connects bool
	}{
		{"its own port is open", []int32{own}, own, true},
		{"another is closed", []int32{own}, other, false},
		{"a later process is not confined", nil, other, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "bash", "-c", fmt.Sprint("exec 3<>/dev/tcp/127.0.0.1/", c.to))
			if err := startConfined(Command{Connects: c.ports}, cmd.Start); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); (err == nil) != c.connects {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAHiddenFileCannotBeRead(t *testing.T) {
	if !CanConfine() {
		t.Skip("this kernel has no Landlock")
	}
	dir := t.TempDir()
	for _, name := range []string{"hidden", "beside"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, readable := range map[string]bool{"hidden": false, "beside": true} {
		cmd := exec.CommandContext(t.Context(), "cat", filepath.Join(dir, name))
		if err := startConfined(Command{Hidden: []string{dir + "/hidden", dir + "/absent"}}, cmd.Start); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); (err == nil) != readable {
			t.Errorf("reading %s: %v", name, err)
		}
	}
}
