package gctune

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// A process is at rest once it allocates less than restingBytes in restAfter.
	restAfter    = time.Second / 2
	restingBytes = 512 << 10
	// A burst allocates at least leastBurst, and as much as the live heap, so that the collection after it costs little beside it.
	leastBurst = 16 << 20
)

var (
	// watching is held by the one goroutine that waits for rest. It guards released.
	watching sync.Mutex
	// released is how much had been allocated when memory was last given back.
	released uint64
)

func watchForRest() {
	if watching.TryLock() {
		go func() {
			defer watching.Unlock()
			released = releaseAtRest(released)
		}()
	}
}

// releaseAtRest gives back what a burst of work has left. The runtime would keep that garbage for two
// minutes, and the room for it for ever, on a machine whose containers could use it.
func releaseAtRest(lastReleased uint64) (released uint64) {
	for before := allocated(); ; before = allocated() {
		if time.Sleep(restAfter); allocated()-before < restingBytes {
			break
		}
	}
	if allocated()-lastReleased < max(read("/gc/heap/live:bytes"), leastBurst) {
		return lastReleased
	}
	debug.FreeOSMemory()
	return allocated()
}

func allocated() uint64 { return read("/gc/heap/allocs:bytes") }

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
