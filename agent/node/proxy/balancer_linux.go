package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs/wire"
)

// shunTime is how long an instance that has failed is tried only after the others.
const shunTime = 10 * time.Second

// balancer takes a service's instances in turn.
type balancer struct {
	targets []wire.Target
	*history
}

// history outlasts a change of the instances.
type history struct {
	mu     sync.Mutex
	turn   int
	failed map[string]time.Time
}

// nextBalancer takes a nil entry for the first.
func (e *entry) nextBalancer(targets wire.Targets) *balancer {
	if e == nil {
		return &balancer{targets.Instances, &history{turn: rand.N(wire.MaxTargets), failed: map[string]time.Time{}}}
	}
	return &balancer{targets.Instances, e.balancer.history}
}

// choice is where to try a connection.
type choice struct {
	address            string
	isTLS, isContainer bool
	rank               int
	// of has the targets that it is one of.
	of *entry
}

func (c choice) isShunned() bool { return c.rank > int(wire.TargetUnheard) }

// order returns the instances that have a port, the one to try first at the front. It fails if there are some, and none has it.
func (b *balancer) order(port int) (choices []choice, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(b.failed, func(_ string, at time.Time) bool { return now.Sub(at) > shunTime })
	for _, target := range b.targets {
		if reached, has := target.PortFor(port); has {
			c := choice{address: net.JoinHostPort(target.Address, strconv.Itoa(reached.Number)), isTLS: reached.TLS, isContainer: target.Container, rank: int(target.Standing)}
			if _, isShunned := b.failed[c.address]; isShunned {
				c.rank += int(wire.TargetUnheard) + 1
			}
			choices = append(choices, c)
		}
	}
	if len(choices) == 0 && len(b.targets) > 0 {
		var numbers []int
		for _, p := range b.targets[0].Ports {
			numbers = append(numbers, p.Listens)
		}
		return nil, fmt.Errorf("it has no TCP port %d, but only %v", port, slices.Compact(numbers))
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Compare(a.rank, b.rank) })
	best := 0
	for best < len(choices) && choices[best].rank == choices[0].rank {
		best++
	}
	if b.turn++; best > 1 {
		first := b.turn % best
		choices = slices.Concat(choices[first:best], choices[:first], choices[best:])
	}
	return choices, nil
}

func (h *history) note(c choice, answered bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.failed, c.address); !answered {
		h.failed[c.address] = time.Now()
	}
}
