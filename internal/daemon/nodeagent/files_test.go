package nodeagent

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

func payloadWith(t *testing.T, files map[string]string) []byte {
	var own igntypes.Config
	own.Ignition.Version = "3.2.0"
	for _, name := range slices.Sorted(maps.Keys(files)) {
		own.Storage.Files = append(own.Storage.Files, igntypes.File{
			Node:          igntypes.Node{Path: name},
			FileEmbedded1: igntypes.FileEmbedded1{Contents: ignition.Inline([]byte(files[name]))},
		})
	}
	config := ignition.Config{Custom: ignition.Custom{Ignition: []json.RawMessage{Must(json.Marshal(own))(t)}}}
	return Must(json.Marshal(Must(ignition.Render(config, "clusters/demo"))(t)))(t)
}

func contents(t *testing.T, d Disk, below string) map[string]string {
	found := map[string]string{}
	Check(t, filepath.WalkDir(d.path(below), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[strings.TrimPrefix(name, string(d))] = string(Must(os.ReadFile(name))(t))
		}
		return err
	}))
	return found
}

func TestAnySeriesOfConfigurationsCanBeUndone(t *testing.T) {
	Property(t, func(r *rapid.T) {
		d := Disk(t.TempDir())
		files := rapid.MapOf(rapid.SampledFrom([]string{"/own/a", "/own/b", "/own/deep/c"}),
			rapid.SampledFrom([]string{"", "x", "y"}))
		before := files.Draw(r, "before")
		Check(t, os.MkdirAll(d.path("/own/deep"), 0o755))
		for name, text := range before {
			Check(t, os.WriteFile(d.path(name), []byte(text), 0o644))
		}
		for range 2 {
			now := files.Draw(r, "configured")
			change := Must(d.Read(payloadWith(t, now)))(t)
			Check(t, change.Apply())
			if Must(d.Settings())(t).Hash != ignition.Partial {
				r.Fatal("the machine claims a configuration that has not taken effect")
			} else if rapid.Bool().Draw(r, "finished") {
				Check(t, change.Commit())
			}
			want := maps.Clone(before)
			have := contents(t, d, "/own")
			maps.Copy(want, now)
			maps.DeleteFunc(have, func(name, _ string) bool { return strings.HasSuffix(name, original) })
			if !maps.Equal(have, want) {
				r.Fatalf("have %q, want %q", have, want)
			}
		}
		Check(t, d.Undo(Must(d.Settings())(t)))
		if !maps.Equal(contents(t, d, "/"), before) {
			r.Fatalf("undone, it has %q", contents(t, d, "/"))
		}
	})
}

func TestSSHKeysLeaveAUsersOwnAlone(t *testing.T) {
	d := Disk(t.TempDir())
	account := *Must(user.Current())(t)
	account.HomeDir = "/home"
	Check(t, d.write("/home/.ssh/authorized_keys", 0o600, []byte("own")))
	for _, keys := range [][]string{{"a", "b"}, {"c"}, nil} {
		Check(t, d.authorize(&account, keys))
		have := ignition.SSHKeys(contents(t, d, "/home")["/home/.ssh/authorized_keys"])
		if !slices.Equal(have, append(keys, "own")) {
			t.Errorf("after %q it has %q", keys, have)
		}
	}
	Check(t,
		errors.Join(os.RemoveAll(d.path("/home/.ssh")), os.Mkdir(d.path("/elsewhere"), 0o700),
			os.Symlink(d.path("/elsewhere"), d.path("/home/.ssh"))))
	if d.authorize(&account, []string{"a"}) == nil || len(contents(t, d, "/elsewhere")) > 0 {
		t.Error("a link led out of the user's directory")
	}
}

// These faults are ones that the real server cannot be made to show.
func TestAWrongProgramOrClockIsRefused(t *testing.T) {
	fake := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		fmt.Fprint(w, "not the kubelet")
	}))
	defer fake.Close()
	d := Disk(t.TempDir())
	cluster := ignition.Cluster{Ignition: fake.Listener.Addr().String()}
	from := configclient.NewServer(cluster.Ignition, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: fake.Certificate().Raw}))
	change := Must(d.Read(Must(ignition.Delivery{Kubelet: strings.Repeat("a", 64)}.Payload(Must(ignition.Render(ignition.Config{}, ""))(t), cluster))(t)))(t)
	ErrorContains(t, change.stage(t.Context(), from, func(string) {}), "kubelet", "digest")
	change.discard()
	if len(contents(t, d, "/")) > 0 {
		t.Errorf("left %q", contents(t, d, "/"))
	}
	var found problem.List
	checkClock(from, &found)
	ErrorContains(t, found.Err(), "clock", "1h0m", "chrony")
}

func TestKernelChecks(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"": {"/sys/fs/cgroup/cgroup.controllers": "cpu cpuset memory pids", "/proc/swaps": "heading\n"},
		"swapoff": {
			"/sys/fs/cgroup/cgroup.controllers": "cpu cpuset memory pids", "/proc/swaps": "heading\n/dev/zram0\n",
		},
		"cgroup_enable=memory": {"/sys/fs/cgroup/cgroup.controllers": "cpu cpuset pids"},
		"version 1":            {"/sys/fs/cgroup/memory/tasks": ""},
	} {
		d := Disk(t.TempDir())
		found := problem.List{}
		for name, text := range files {
			Check(t, d.write(name, 0o644, []byte(text)))
		}
		d.checkKernel(kubeletv1.KubeletConfiguration{}, "1.35.0", &found)
		if !strings.Contains(found.Error(), want) || want == "" && len(found) > 0 {
			t.Errorf("want %q, have %q", want, found.Error())
		}
	}
}
