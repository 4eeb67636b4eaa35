package pin

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// StoredPayload names a release's manifests in the store.
func StoredPayload(sha256 string) v1beta1.Program {
	return v1beta1.Program{Name: "payload", SHA256: sha256}
}

// readPayload refuses a release of which one manifest is wrong.
func readPayload(rel *release.Release) (manifests.Files, manifests.Manifests, error) {
	files, err := manifests.Render(rel, manifests.HostedProfile)
	if err != nil {
		return nil, nil, err
	}
	manifests, err := files.Parse()
	return files, manifests, err
}

// keepPayload returns "" for a release with no manifests.
func (r *Resolver) keepPayload(ctx context.Context, files manifests.Files) (string, error) {
	packed, err := files.Pack()
	if err != nil || len(files) == 0 {
		return "", err
	}
	stored, err := r.Store.Add(StoredPayload("").Name, bytes.NewReader(packed))
	if err == nil && r.Payloads != nil {
		err = r.Payloads.put(ctx, stored.SHA256, packed)
	}
	return stored.SHA256, err
}

// Payload reads the manifests that were kept when a release was pinned.
func (r *Resolver) Payload(ctx context.Context, sha256 string) (manifests.Manifests, error) {
	if sha256 == "" {
		return nil, nil
	}
	// The checksum may come from a backup, and becomes part of a path.
	if _, err := hex.DecodeString(sha256); err != nil {
		return nil, fmt.Errorf("the stored payload %.80q is not named by a checksum", sha256)
	}
	packed, err := os.ReadFile(r.Store.Path(StoredPayload(sha256)))
	if errors.Is(err, fs.ErrNotExist) && r.Payloads != nil {
		packed, err = r.Payloads.get(ctx, sha256)
	}
	if err != nil {
		return nil, err
	}
	files, err := manifests.Unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("the stored payload %s: %w", sha256, err)
	}
	return files.Parse()
}
