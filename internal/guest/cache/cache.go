// Package cache shares one connection, and one set of clients and informers, among all that call a hosted cluster.
package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
)

// A Cache has the clients of each cluster that is in use. The zero Cache is ready to use.
//
// Each caller holds a cluster for as long as its context lasts. A cluster that sleeps or is deleted has its tasks
// cancelled, and so leaves the cache with them.
type Cache struct {
	// Redirect, which is for tests, replaces the configuration with which a cluster is reached.
	Redirect func(id string, config *rest.Config) *rest.Config

	mu       sync.Mutex
	clusters map[key]*entry
}

// A key has the fingerprint too, so that two controllers that see a rotation at different times do not close each
// other's connection.
type key struct{ id, fingerprint string }

type entry struct {
	cluster *Cluster
	holders int
	close   context.CancelFunc
}

// Fingerprint changes with a configuration's address and credential. A task that holds a cluster has it in its input,
// and so restarts with new clients.
func Fingerprint(config *rest.Config) string {
	text := fmt.Appendf(nil, "%q %q %q %q", config.Host, config.CAData, config.CertData, config.BearerToken)
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// Get returns the clients of the cluster with that ID, and holds them until ctx ends. It makes no request.
func (c *Cache) Get(ctx context.Context, id string, config *rest.Config) (*Cluster, error) {
	k := key{id, Fingerprint(config)}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.clusters[k]
	if e == nil {
		if c.Redirect != nil {
			config = c.Redirect(id, config)
		}
		lifetime, cancel := context.WithCancel(context.Background())
		cluster, err := Connect(lifetime, config)
		if err != nil {
			cancel()
			return nil, err
		}
		e = &entry{cluster: cluster, close: cancel}
		if c.clusters == nil {
			c.clusters = map[key]*entry{}
		}
		c.clusters[k] = e
	}
	e.holders++
	context.AfterFunc(ctx, func() { c.release(k) })
	return e.cluster, nil
}

func (c *Cache) release(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.clusters[k]
	e.holders--
	if e.holders == 0 {
		e.close()
		delete(c.clusters, k)
	}
}
