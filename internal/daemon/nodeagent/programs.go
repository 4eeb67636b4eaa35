package nodeagent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/store"
)

const self = "/proc/self/exe"

// stage puts each program that the machine lacks beside its place, verified, before anything is
// changed. The caller then applies the change, or discards it.
func (c *Change) stage(ctx context.Context, from *server, progress func(string)) error {
	for _, entry := range c.entries {
		if !entry.IsProgram() {
			continue
		}
		at, name := c.disk.path(entry.Path), path.Base(entry.Path)
		want := *cmp.Or(entry.Contents.Verification.Hash, new(""))
		if _ = os.Remove(at + draft); digestOf(at) == want {
			continue
		}
		onPath, _ := exec.LookPath(name)
		var content io.ReadCloser
		var err error
		if local := []string{onPath, self}; !slices.ContainsFunc(local, func(candidate string) bool {
			if candidate == self && entry.Path != ignition.AgentProgram || digestOf(candidate) != want {
				return false
			}
			content, err = os.Open(candidate)
			return true
		}) {
			progress("fetching " + name + " from the management side")
			content, err = from.open(ctx, entry.Contents, progress)
		}
		if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), writeDraft(at, entry.Mode, content), content.Close())
		}
		if err == nil && digestOf(at+draft) != want {
			err = errors.New("it does not have the digest that the configuration names")
		}
		if err == nil && entry.Path == ignition.KubeletProgram {
			err = checkKubelet(ctx, at+draft, c.Settings.KubeletVersion)
		}
		if err != nil {
			return fmt.Errorf("the program %s: %w", name, err)
		}
	}
	return nil
}

// stageSelf is for a machine of another architecture than the management side, which has no agent for it.
func (c *Change) stageSelf() error {
	if slices.ContainsFunc(c.entries, func(e ignition.Entry) bool { return e.Path == ignition.AgentProgram }) {
		return nil
	}
	content, err := os.Open(self)
	if err != nil {
		return err
	}
	defer content.Close()
	c.entries = append(c.entries, ignition.Entry{Node: igntypes.Node{Path: ignition.AgentProgram}, Contents: igntypes.Resource{Source: new("file://" + self)}})
	return writeDraft(c.disk.path(ignition.AgentProgram), 0o755, content)
}

func (c *Change) discard() {
	for _, entry := range c.entries {
		_ = os.Remove(c.disk.path(entry.Path) + draft)
	}
}

func checkKubelet(ctx context.Context, program, want string) error {
	version, err := store.KubernetesVersion(ctx, program)
	if version, _, _ = strings.Cut(version, "+"); err == nil && want != "" && version != want {
		return fmt.Errorf("it is %s, and the pool's release says %s", version, want)
	}
	return err
}

// digestOf spells a file's digest as Ignition does, or gives what matches none.
func digestOf(name string) string {
	f, err := os.Open(name)
	if err != nil {
		return "none"
	}
	defer f.Close()
	sum := sha256.New()
	_, _ = io.Copy(sum, f) // a short read gives another digest
	return fmt.Sprintf("sha256-%x", sum.Sum(nil))
}
