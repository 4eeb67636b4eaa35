package async

import (
	"context"
	"sync"
)

// A KeyedLock lets one caller at a time work on each key. The zero value is ready to use.
type KeyedLock struct{ slots sync.Map }

// Lock waits for the key, or for ctx to end.
func (l *KeyedLock) Lock(ctx context.Context, key string) (unlock func(), _ error) {
	value, _ := l.slots.LoadOrStore(key, make(chan struct{}, 1))
	slot := value.(chan struct{})
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
