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
	state := make([]byte, 100<<20)
	await(growthPercent)
	runtime.KeepAlive(state)
	await(800)
}

func TestABurstsMemoryGoesBackAtRest(t *testing.T) {
	runtime.GC()
	size := 24 << 20
	runtime.KeepAlive(make([]byte, size))
	releaseAtRest()
	kept := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	if metrics.Read(kept); kept[0].Value.Uint64()+kept[1].Value.Uint64() > 12<<20 {
		t.Errorf("the heap keeps %d bytes of objects, and %d that are free", kept[0].Value.Uint64(), kept[1].Value.Uint64())
	}
}

func TestALargeHeapGrowsByLess(t *testing.T) {
	for live, want := range map[uint64]int{512 << 20: 75, 768 << 20: 50, 4 << 30: 35} {
		if got := percentFor(live); got != want {
			t.Errorf("%d MiB grow by %d%%, want %d%%", live>>20, got, want)
		}
	}
}
