package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheRoomFollowsTheHeap(t *testing.T) {
	await := func(what string, holds func(percent uint64) bool) {
		t.Helper()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			runtime.GC()
			metrics.Read(setting)
			if holds(setting[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("%s has a GOGC of %d", what, setting[0].Value.Uint64())
	}
	Start()
	cache := make([]byte, 4*leastRoom)
	await("a large heap", func(percent uint64) bool { return percent == leastPercent })
	runtime.KeepAlive(cache)
	await("a small heap", func(percent uint64) bool { return percent > 100 })
}
