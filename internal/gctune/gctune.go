// Package gctune sets how often a server collects garbage.
//
// Go's default lets a heap double between collections. A small state then has a busy
// server collecting many times a second, and a large one needs twice its memory.
package gctune

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	// A heap grows by growthPercent between collections, or by leastRoom if that is more.
	growthPercent = 75
	leastRoom     = 32 << 20
	// A middling heap grows by mostPercent, up to middlingRoom, so that collecting costs a write no more than in a small one.
	mostPercent  = 150
	middlingRoom = 96 << 20
	// A large heap grows by only mostRoom, or by leastPercent if that is more.
	mostRoom     = 384 << 20
	leastPercent = 35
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
	// Stacks count, since thousands of connections have as much in those as in the heap.
	debug.SetGCPercent(percentFor(read("/gc/heap/live:bytes") + read("/memory/classes/heap/stacks:bytes")))
	watchForRest()
	type marker struct{ _ *byte } // a pointer keeps it from sharing a block with other small objects
	runtime.AddCleanup(new(marker), adjust, none)
}

func percentFor(live uint64) int {
	live = max(live, smallestHeap)
	return int(max(min(growthPercent, 100*mostRoom/live), leastPercent, 100*leastRoom/live, min(mostPercent, 100*middlingRoom/live)))
}
