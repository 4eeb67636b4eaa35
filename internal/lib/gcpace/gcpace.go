// Package gcpace sets how much garbage a process may make between two collections.
//
// Go allows as much as the process has live data. With a small heap, a stream such as a backup then spends its time
// collecting. With a large one, cached objects lie scattered among the garbage of bursts, and pin its pages for good.
package gcpace

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The room for garbage is leastRoom, or leastPercent of the live heap if that is more.
	leastRoom    = 24 << 20
	leastPercent = 50
	// Go scales its smallest heap by the percentage too.
	smallestHeap = 4 << 20
)

// Start sets the room now, and again after each collection.
func Start() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	// An object without pointers could share its slot with a live one, and never be collected.
	runtime.AddCleanup(new(*byte), func(struct{}) { Start() }, struct{}{})
}

func percent(live uint64) int {
	return max(leastPercent, int(100*leastRoom/max(live, smallestHeap)))
}
