// Package restore loads a backup or a snapshot into a cluster's etcd, and makes its data that cluster's own.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// An Order is a backup that was read in full and found to suit its cluster, with all that it
// takes to read it again.
type Order struct {
	// ID tells one order from another.
	ID      string `json:"id"`
	URL     string `json:"url"`
	Replace string `json:"replace,omitempty"`
	// Source is the ID of the control plane that a clone's snapshot comes from, and Backup that of an archive. Both are
	// empty for a plain snapshot, which brings no keys either.
	Source   string        `json:"source,omitempty"`
	Backup   string        `json:"backup,omitempty"`
	Access   backup.Access `json:"access,omitempty"`
	Identity []byte        `json:"identity,omitempty"`
	State    backup.State  `json:"state"`
	// Copy is nil unless the archive is another cluster's.
	Copy *Copy `json:"copy,omitempty"`
}

// A Reader has a snapshot loaded, whose revision is given.
type Reader func(ctx context.Context, load func(snapshot io.Reader, revision int64) error) error

// Deliver gives etcd the snapshot, and makes its data fit this cluster. It can be cut short anywhere and run again.
func (o *Order) Deliver(ctx context.Context, read Reader, to etcd.Access, into Import) error {
	loaded, err := to.Loaded(ctx)
	if !loaded && err == nil {
		err = read(ctx, func(snapshot io.Reader, revision int64) error { return to.Load(ctx, snapshot, revision) })
	}
	if err != nil {
		return err
	}
	store, err := to.Open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	prefix, found, err := into.findPrefix(ctx, store)
	plain := o.Backup == "" && o.Source == ""
	switch {
	case err != nil:
		return err
	case found:
		if err := into.move(ctx, store, prefix); err != nil {
			return err
		}
	case plain: // an archive may be of a cluster that never ran
		return fmt.Errorf("%w: it holds no Kubernetes cluster\n"+
			"  use a snapshot of the etcd that the cluster's API server ran on", ErrUnusable)
	}
	switch {
	case o.Copy != nil:
		return o.deliverCopy(ctx, store, into)
	case plain:
		return store.Rewrite(ctx, "/", into.adopt)
	}
	return nil
}

// Read is the Reader of an order that has no Source.
func (o *Order) Read(ctx context.Context, keep func(snapshot io.Reader, revision int64) error) error {
	place, placeErr := backup.Parse(o.URL, o.Access)
	identities, identityErr := backup.ParseIdentities(o.Identity)
	if err := errors.Join(placeErr, identityErr); err != nil {
		return err
	}
	if o.Backup != "" {
		if found, err := place.Describe(ctx); err != nil {
			return err
		} else if found.ID != o.Backup {
			return fmt.Errorf("%s: it is no longer the backup that was checked\n"+
				"  put that one back, or ask for the restore anew", place)
		}
	}
	load := func(snapshot io.Reader) error { return keep(snapshot, o.State.Revision) }
	_, err := place.Get(ctx, func(content io.Reader) error {
		if o.Backup == "" {
			return backup.ReadSnapshot(content, load)
		}
		_, err := backup.Read(content, identities, load)
		return err
	})
	return err
}
