package nodeagent

import (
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
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/store"
)

const self = "/proc/self/exe"

// stage puts each binary that the machine lacks beside its place, verified, before anything is
// changed. The caller then applies the change, or discards it.
func (c *Change) stage(ctx context.Context, from *configclient.Server, progress func(string)) error {
	for _, entry := range c.entries {
		if !entry.IsProgram() {
			continue
		}
		if err := c.stageBinary(ctx, entry, from, progress); err != nil {
			return fmt.Errorf("the binary %s: %w", path.Base(entry.Path), err)
		}
	}
	return nil
}

func (c *Change) stageBinary(ctx context.Context, entry ignition.Entry, from *configclient.Server, progress func(string)) error {
	at := c.disk.path(entry.Path)
	want := ptr.Deref(entry.Contents.Verification.Hash, "")
	_ = os.Remove(at + draft)
	if digestOf(at) == want {
		return nil
	}
	content, err := openBinary(ctx, entry, want, from, progress)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(at), 0o755); err != nil {
		return err
	}
	if err := writeDraft(at, entry.Mode, content); err != nil {
		return err
	}
	if digestOf(at+draft) != want {
		return errors.New("it does not have the digest that the configuration names")
	}
	if entry.Path == ignition.KubeletProgram {
		return checkKubelet(ctx, at+draft, c.Settings.KubeletVersion)
	}
	return nil
}

// openBinary prefers a copy that this machine has.
func openBinary(
	ctx context.Context, entry ignition.Entry, digest string, from *configclient.Server, progress func(string),
) (io.ReadCloser, error) {
	name := path.Base(entry.Path)
	if onPath, _ := exec.LookPath(name); digestOf(onPath) == digest {
		return os.Open(onPath)
	}
	if entry.Path == ignition.AgentProgram && digestOf(self) == digest {
		return os.Open(self)
	}
	progress("fetching " + name + " from the management side")
	return from.Open(ctx, entry.Contents, progress)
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
	c.entries = append(c.entries, ignition.Entry{
		Node:     igntypes.Node{Path: ignition.AgentProgram},
		Contents: igntypes.Resource{Source: new("file://" + self)},
	})
	return writeDraft(c.disk.path(ignition.AgentProgram), 0o755, content)
}

func (c *Change) discard() {
	for _, entry := range c.entries {
		_ = os.Remove(c.disk.path(entry.Path) + draft)
	}
}

func checkKubelet(ctx context.Context, binary, want string) error {
	version, err := store.KubernetesVersion(ctx, binary)
	version, _, _ = strings.Cut(version, "+")
	if err == nil && want != "" && version != want {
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
