package etcd

import (
	"context"
	"io"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/hangar-project/hangar/internal/pki"
)

// Snapshot streams a consistent snapshot, in the form that `etcdutl snapshot restore` takes.
func Snapshot(ctx context.Context, endpoint string, ca []byte, client pki.Pair, keep func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	config, err := clientTLS(ca, client)
	if err != nil {
		return err
	}
	// The client would wait for an etcd that is down until the deadline.
	if err := Reach(ctx, endpoint, ca, client); err != nil {
		return err
	}
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: config, Logger: zap.NewNop(), Context: ctx})
	if err != nil {
		return err
	}
	defer c.Close()
	response, err := c.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer response.Snapshot.Close()
	return keep(response.Snapshot)
}
