package backups

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A schedule that many clusters share must not start all their snapshots at once. Nor may one team, whose storage is as
// slow as it likes, hold every slot.
const (
	slotsPerNamespace = 4
	slotsInAll        = 2 * slotsPerNamespace
)

// slots bounds the backups that are being taken.
type slots struct {
	all *semaphore.Weighted

	mu         sync.Mutex
	namespaces map[string]*semaphore.Weighted
}

func newSlots() *slots {
	return &slots{all: semaphore.NewWeighted(slotsInAll), namespaces: map[string]*semaphore.Weighted{}}
}

func (s *slots) of(namespace string) *semaphore.Weighted {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[namespace] == nil {
		s.namespaces[namespace] = semaphore.NewWeighted(slotsPerNamespace)
	}
	return s.namespaces[namespace]
}

// acquire waits for a slot.
func (s *slots) acquire(ctx context.Context, namespace string) (release func(), err error) {
	own := s.of(namespace)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := s.all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() {
		s.all.Release(1)
		own.Release(1)
	}, nil
}
