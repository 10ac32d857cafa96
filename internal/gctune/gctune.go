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
	// Stored records get more, up to mostPercent, so that collecting costs a write little more in a large state than in a small one.
	// What callers hold does not, since they could then make the heap grow.
	roomPerRecord = 2 << 10
	mostPercent   = 150
	// A large heap grows by only mostRoom, or by leastPercent if that is more.
	mostRoom     = 384 << 20
	leastPercent = 35
	// smallestHeap is what the runtime counts a heap as, at least.
	smallestHeap = 4 << 20
)

var once sync.Once

// Pace takes effect for the rest of the process's life, unless the operator has set GOGC. records counts what the server stores.
func Pace(records func() int) {
	if os.Getenv("GOGC") == "" {
		once.Do(func() { adjust(records) })
	}
}

// adjust runs again after the next collection, which is what frees the marker.
func adjust(records func() int) {
	// Stacks count, since thousands of connections have as much in those as in the heap.
	debug.SetGCPercent(percentFor(read("/gc/heap/live:bytes")+read("/memory/classes/heap/stacks:bytes"), uint64(records())))
	watchForRest()
	type marker struct{ _ *byte } // a pointer keeps it from sharing a block with other small objects
	runtime.AddCleanup(new(marker), adjust, records)
}

func percentFor(live, records uint64) int {
	live = max(live, smallestHeap)
	wanted := max(growthPercent, min(100*records*roomPerRecord/live, mostPercent))
	return int(max(min(wanted, 100*mostRoom/live), leastPercent, 100*leastRoom/live))
}
