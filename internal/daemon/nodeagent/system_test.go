package nodeagent

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

// recordCommands puts two programs on PATH that only say how they were called. No unit has failed.
func recordCommands(t *testing.T) (calls func() string) {
	dir := t.TempDir()
	for _, name := range []string{"systemctl", "rpm-ostree"} {
		script := "#!/bin/sh\necho " + name + ` "$@" >>` + dir + "/calls\n[ \"$1\" != is-failed ]\n"
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	}
	t.Setenv("PATH", dir)
	return func() string {
		text, _ := os.ReadFile(dir + "/calls")
		return string(text)
	}
}

func TestCoreOSMovesThroughAReboot(t *testing.T) {
	d, calls := Disk(t.TempDir()), recordCommands(t)
	read := func(system string) (*Change, error) {
		config := ignition.Config{OpenShift: &ignition.OpenShift{Release: system}}
		rendered := Must(ignition.RenderOpenShift(config, "a/b", []byte(`{"spec": {`+system+`, "config": {"ignition": {"version": "3.2.0"}}}}`)))(t)
		if _, err := d.Settings(); err != nil { // the first boot, at which Ignition writes the files
			for _, file := range rendered.Storage.Files {
				Check(t, d.write(file.Path, 0o600, Must(ignition.Content(file.Contents))(t)))
			}
		}
		return d.Read(Must(json.Marshal(rendered))(t))
	}
	boot := func(id string) { Check(t, d.write("/proc/sys/kernel/random/boot_id", 0o644, []byte(id))) }
	const before = `"osImageURL": "old", "kernelArguments": ["kept dropped=1"], "extensions": ["usbguard"]`
	const after = `"osImageURL": "new", "kernelArguments": ["kept"]`
	first := Must(read(before))(t)
	Check(t, errors.Join(first.Apply(), first.Commit()))
	boot("1")

	_, err := read(after)
	ErrorContains(t, err, "only one version of CoreOS can become another")
	Check(t, d.write("/run/ostree-booted", 0o644, nil))

	// The agent may be killed before it has asked for the reboot.
	for range 2 {
		Check(t, d.awaitSystem(t.Context()))
		change := Must(read(after))(t)
		if stage := Must(change.stageSystem(t.Context()))(t); stage != staged {
			t.Fatalf("the move is at %d", stage)
		}
		Check(t, change.Apply())
	}
	ErrorContains(t, Must(read(after))(t).rebootIntoSystem(t.Context()), errMoving.Error())
	Contains(t, calls(), "rpm-ostree reset\nrpm-ostree kargs --delete-if-present=dropped=1\n", "systemctl reboot")
	Contains(t, string(Must(os.ReadFile(d.path(ignition.FirstBootFile)))(t)), `"osImageURL":"new"`)

	boot("2")
	ErrorContains(t, d.awaitSystem(t.Context()), errMoving.Error())
	_, err = Must(read(after))(t).stageSystem(t.Context())
	ErrorContains(t, err, "journalctl -u machine-config-daemon-firstboot")

	Check(t, os.Remove(d.path(ignition.FirstBootFile))) // as the daemon does
	boot("3")
	Check(t, d.awaitSystem(t.Context()))
	if stage := Must(Must(read(after))(t).stageSystem(t.Context()))(t); stage != moved || strings.Count(calls(), "reset") != 1 {
		t.Errorf("the move is at %d, after %s", stage, calls())
	}
}
