package etcd

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// An Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte
}

// An Edit returns what becomes of an entry: itself, another in its place, or nil to delete it.
type Edit func(Entry) (*Entry, error)

// A Store is an etcd whose keys are read and written past the API server.
type Store struct{ client *clientv3.Client }

const (
	// pageKeys and batchBytes keep a transaction within etcd's default limits of 128 operations and 1.5 MiB.
	pageKeys   = 50
	batchBytes = 1 << 20
	// compactBytes is how much is rewritten before the old values are dropped, so that the store does not double.
	compactBytes = 32 << 20
	callTimeout  = time.Minute
)

// Open waits until etcd serves, which the receiver of a restore does once it has started on its snapshot.
func (a Access) Open(ctx context.Context) (*Store, error) {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		member, _ := a.probe(ctx) // it does not listen while it starts
		return member, nil
	})
	if err != nil {
		return nil, fmt.Errorf("etcd has not started on the snapshot: %w", err)
	}
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Store{client}, nil
}

// Close ends the connection.
func (s *Store) Close() error { return s.client.Close() }

func (s *Store) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.client.Get(ctx, key, options...)
}

// Has reports whether a key exists.
func (s *Store) Has(ctx context.Context, key string) (bool, error) {
	found, err := s.get(ctx, key, clientv3.WithCountOnly())
	if err != nil {
		return false, err
	}
	return found.Count > 0, nil
}

// Value returns nil for a key that does not exist.
func (s *Store) Value(ctx context.Context, key string) ([]byte, error) {
	found, err := s.get(ctx, key)
	if err != nil || len(found.Kvs) == 0 {
		return nil, err
	}
	return found.Kvs[0].Value, nil
}

// List returns up to limit entries whose keys have a prefix.
func (s *Store) List(ctx context.Context, prefix string, limit int64) (entries []Entry, _ error) {
	found, err := s.get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithLimit(limit))
	if err != nil {
		return nil, err
	}
	for _, kv := range found.Kvs {
		entries = append(entries, Entry{string(kv.Key), kv.Value})
	}
	return entries, nil
}

// AddMissing writes the entries whose keys do not exist. Each gets a revision of its own, as an API server expects.
func (s *Store) AddMissing(ctx context.Context, entries []Entry) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(pageKeys) // etcd syncs those that come together at once
	for _, e := range entries {
		writes.Go(func() error {
			absent := clientv3.Compare(clientv3.CreateRevision(e.Key), "=", 0)
			_, err := s.client.Txn(ctx).If(absent).Then(clientv3.OpPut(e.Key, string(e.Value))).Commit()
			return err
		})
	}
	return writes.Wait()
}

// KeysEndingIn searches all keys.
func (s *Store) KeysEndingIn(ctx context.Context, suffix string) (keys []string, err error) {
	for from, more := "\x00", true; more; {
		page, err := s.get(ctx, from, clientv3.WithFromKey(), clientv3.WithKeysOnly(), clientv3.WithLimit(5000))
		if err != nil {
			return nil, err
		}
		for _, kv := range page.Kvs {
			key := string(kv.Key)
			if strings.HasSuffix(key, suffix) {
				keys = append(keys, key)
			}
			from = key + "\x00"
		}
		more = page.More
	}
	return keys, nil
}

// Rewrite applies an edit to each entry whose key has a prefix, and then drops the history, which has the old values.
// An entry is moved in one step, so this can be cut short anywhere and run again.
func (s *Store) Rewrite(ctx context.Context, prefix string, edit Edit) error {
	w := writer{client: s.client}
	for from, more := prefix, true; more; {
		page, err := s.get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(pageKeys))
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			old := Entry{string(kv.Key), kv.Value}
			edited, err := edit(old)
			if err != nil {
				return err
			}
			if err := w.replace(ctx, old, edited, clientv3.LeaseID(kv.Lease)); err != nil {
				return err
			}
			from = old.Key + "\x00"
		}
		if err := w.flush(ctx); err != nil {
			return err
		}
		more = page.More
	}
	return w.compact(ctx)
}

// A writer gathers changes into transactions.
type writer struct {
	client *clientv3.Client
	batch  []clientv3.Op
	// batched counts the bytes in the batch, and written those since the last compaction.
	batched, written int
	// revision is that of the last write, or 0 once that is compacted.
	revision int64
}

func (w *writer) replace(ctx context.Context, old Entry, edited *Entry, lease clientv3.LeaseID) error {
	if edited == nil {
		w.batch = append(w.batch, clientv3.OpDelete(old.Key))
		return nil
	}
	if edited.Key == old.Key && bytes.Equal(edited.Value, old.Value) {
		return nil
	}
	if w.batched+len(edited.Value) > batchBytes {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.batch = append(w.batch, clientv3.OpPut(edited.Key, string(edited.Value), clientv3.WithLease(lease)))
	w.batched += len(edited.Value)
	if edited.Key != old.Key {
		w.batch = append(w.batch, clientv3.OpDelete(old.Key))
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	if len(w.batch) == 0 {
		return nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	done, err := w.client.Txn(call).Then(w.batch...).Commit()
	if err != nil {
		return fmt.Errorf("rewriting the restored data: %w", err)
	}
	w.revision = done.Header.Revision
	w.written += w.batched
	w.batch, w.batched = nil, 0
	if w.written < compactBytes {
		return nil
	}
	return w.compact(ctx)
}

func (w *writer) compact(ctx context.Context) error {
	if w.revision == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*callTimeout)
	defer cancel()
	if _, err := w.client.Compact(ctx, w.revision, clientv3.WithCompactPhysical()); err != nil {
		return fmt.Errorf("compacting the restored data: %w", err)
	}
	w.revision, w.written = 0, 0
	return nil
}
