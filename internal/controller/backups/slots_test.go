package backups

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestOneNamespaceCannotHoldEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots()
		running := func(namespace string, asked int) int32 {
			var count atomic.Int32
			for range asked {
				go func() {
					if _, err := s.acquire(t.Context(), namespace); err == nil {
						count.Add(1)
					}
				}()
			}
			synctest.Wait()
			return count.Load()
		}
		slow := running("slow", 100)
		other := running("other", 1)
		if slow != slotsPerNamespace || other != 1 {
			t.Errorf("%d backups of the slow namespace run, and %d of the other", slow, other)
		}
	})
}
