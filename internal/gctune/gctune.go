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
	"sync/atomic"
	"time"
)

const (
	// A heap grows by growthPercent between collections, or by leastRoom if that is more.
	growthPercent = 75
	leastRoom     = 32 << 20
	// A large heap grows by only mostRoom, or by leastPercent if that is more.
	mostRoom     = 384 << 20
	leastPercent = 35
	// smallestHeap is what the runtime counts a heap as, at least.
	smallestHeap = 4 << 20
)

// With few processors Go's collector has no thread of its own, and each goroutine that allocates must help it first.
// A leader has thousands, and Raft's would wait behind them for longer than an election takes.
const (
	largeHeap  = 256 << 20
	leastProcs = 8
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
	if live[0].Value.Uint64() > largeHeap && runtime.GOMAXPROCS(0) < leastProcs && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(leastProcs)
	}
	if watching.CompareAndSwap(false, true) {
		go releaseAtRest()
	}
	type marker struct{ _ *byte } // a pointer keeps it from sharing a block with other small objects
	runtime.AddCleanup(new(marker), adjust, none)
}

func percentFor(live uint64) int {
	live = max(live, smallestHeap)
	return int(max(min(growthPercent, 100*mostRoom/live), leastPercent, 100*leastRoom/live))
}

const (
	// A process is at rest once it allocates less than restingBytes in restAfter.
	restAfter    = time.Second
	restingBytes = 1 << 20
	// Memory is given back if a quarter of the heap is spare, and at least leastReleased.
	leastReleased = 8 << 20
)

// watching is set while releaseAtRest runs.
var watching atomic.Bool

// releaseAtRest gives back what a burst of work has left, and ends. The runtime would keep that garbage for
// two minutes, and the room for it for ever, on a machine whose containers could use it.
func releaseAtRest() {
	defer watching.Store(false)
	const allocated, live, objects, free = 0, 1, 2, 3
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	bytes := func(sample int) uint64 { return samples[sample].Value.Uint64() }
	metrics.Read(samples)
	for busy := true; busy; {
		before := bytes(allocated)
		time.Sleep(restAfter)
		metrics.Read(samples)
		busy = bytes(allocated)-before >= restingBytes
	}
	if bytes(objects)+bytes(free) > bytes(live)+max(bytes(live)/4, leastReleased) {
		debug.FreeOSMemory()
	}
}
