package etcd

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Snapshot streams a consistent snapshot, in the form that `etcdutl snapshot restore` takes. Its
// revision is the one given, or a little later.
func (a Access) Snapshot(ctx context.Context, keep func(content io.Reader, revision int64) error) error {
	// The client would wait for an etcd that is down for ever.
	if _, err := a.await(ctx); err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	// A read that needs a quorum, so that the member has every acknowledged write.
	brief, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	read, err := c.Get(brief, "health")
	if err != nil {
		return fmt.Errorf("etcd has no quorum: %w", err)
	}
	response, err := c.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer response.Snapshot.Close()
	return keep(response.Snapshot, read.Header.Revision)
}
