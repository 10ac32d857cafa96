// Package dirty tells a loop which names to look at again, without ever blocking
// the one who tells.
package dirty

import (
	"maps"
	"slices"
	"sync"
)

// Signal wakes one loop. Any number of calls to Raise leave one wake-up pending.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise makes the next receive succeed.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Lower takes back any wake-up that is pending. The loop calls it before it looks at what may have changed.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}

// Set gathers names, each once, so it never outgrows the things that they name.
type Set struct {
	signal Signal
	mu     sync.Mutex
	names  map[string]struct{}
}

// NewSet returns a set that raises signal at each Add.
func NewSet(signal Signal) *Set { return &Set{signal: signal, names: map[string]struct{}{}} }

// Add marks a name.
func (s *Set) Add(name string) {
	s.mu.Lock()
	s.names[name] = struct{}{}
	s.mu.Unlock()
	s.signal.Raise()
}

// keptRoom bounds the room that a set keeps after a burst, since each Take goes through all of it.
const keptRoom = 64

// Take empties the set and returns its names, sorted.
func (s *Set) Take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Sorted(maps.Keys(s.names))
	if clear(s.names); len(names) > keptRoom {
		s.names = map[string]struct{}{}
	}
	return names
}
