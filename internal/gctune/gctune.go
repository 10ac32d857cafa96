// Package gctune sets how often a server collects garbage.
//
// Go's default lets a heap double between collections. A small state then has a busy
// server collecting many times a second, and a large one needs twice its memory.
package gctune

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// A heap grows by growthPercent between collections, or by leastRoom if that is more.
	growthPercent = 75
	leastRoom     = 32 << 20
	// smallestHeap is what the runtime counts a heap as, at least.
	smallestHeap = 4 << 20
)

// Pace takes effect for the rest of the process's life, unless the operator has set GOGC.
var Pace = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
})

// adjust runs again after the next collection, which is what frees the marker.
func adjust(none struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
	type marker struct{ _ *byte } // a pointer keeps it from sharing a block with other small objects
	runtime.AddCleanup(new(marker), adjust, none)
}

func percentFor(live uint64) int {
	return int(max(growthPercent, 100*leastRoom/max(live, smallestHeap)))
}
