package rpc

import (
	"crypto/rand"
	"sync"

	"github.com/muster-cluster/muster/structs"
)

// calls numbers an agent's writes and tracks the lowest one that is unanswered.
type calls struct {
	caller string

	mu   sync.Mutex
	next uint64
	// Invariant: floor is open, or equals next. done holds the finished ones above it.
	floor uint64
	done  map[uint64]bool
}

func newCalls() *calls { return &calls{caller: rand.Text()[:16], done: map[uint64]bool{}} }

func (c *calls) begin() *structs.CallID {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next++
	return &structs.CallID{Caller: c.caller, Sequence: c.next - 1, Floor: c.floor}
}

func (c *calls) end(call *structs.CallID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done[call.Sequence] = true
	for c.done[c.floor] {
		delete(c.done, c.floor)
		c.floor++
	}
}
