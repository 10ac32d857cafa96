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
	Pace(func() int { return 0 })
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

func TestRecordsGetMoreRoomAndALargeHeapLess(t *testing.T) {
	for _, c := range []struct {
		mib, records uint64
		want         int
	}{
		{16, 0, 200}, {128, 0, 75}, {128, 1 << 16, 100}, {48, 1 << 17, 150}, {256, 1 << 18, 150},
		{512, 1 << 19, 75}, {768, 1 << 20, 50}, {4096, 1 << 22, 35},
	} {
		if got := percentFor(c.mib<<20, c.records); got != c.want {
			t.Errorf("%d MiB with %d records grow by %d%%, want %d%%", c.mib, c.records, got, c.want)
		}
	}
}
