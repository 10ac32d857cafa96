package gctune

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
			if metrics.Read(percent); percent[0].Value.Uint64() == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the percentage stays %d, want %d", percent[0].Value.Uint64(), want)
			}
		}
	}
	Pace()
	await(800)
	state := make([]byte, 150<<20)
	await(growthPercent)
	runtime.KeepAlive(state)
	await(800)
}

func TestABurstsMemoryGoesBackAtRest(t *testing.T) {
	runtime.GC()
	before, size := allocated(), 24<<20
	for range 3 {
		runtime.KeepAlive(make([]byte, size/3))
		runtime.KeepAlive(make([]byte, size/3))
	}
	released := releaseAtRest(before)
	if kept := read("/memory/classes/heap/objects:bytes") + read("/memory/classes/heap/free:bytes"); kept > 12<<20 {
		t.Errorf("the heap keeps %d bytes", kept)
	}
	if releaseAtRest(released) != released {
		t.Error("memory was given back again, with no burst between")
	}
}

func TestALargeHeapGrowsByLess(t *testing.T) {
	for live, want := range map[uint64]int{48 << 20: 150, 96 << 20: 100, 512 << 20: 75, 768 << 20: 50, 4 << 30: 35} {
		if got := percentFor(live); got != want {
			t.Errorf("%d MiB grow by %d%%, want %d%%", live>>20, got, want)
		}
	}
}
