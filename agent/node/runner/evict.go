package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// leastEvicted keeps a disk that something else fills slowly from costing one small container after another.
	leastEvicted = 8 * structs.MiB
	// leaderTimeout is how long a node that is short of room waits for the leader's order to stop
	// a container. That order is better than its own, since it follows the removal from the catalog.
	leaderTimeout = 10 * time.Second
)

// diskUse is what a running container's own files take.
type diskUse struct {
	c           *container
	used, limit structs.Bytes
}

// measure looks at the running containers that have a limit or, if all is set, at each.
func (r *Runner) measure(ctx context.Context, all bool) (uses []diskUse) {
	var ids []string
	r.mu.Lock()
	for id, c := range r.containers {
		if !c.Ended() && (c.Process.StartedAt != 0 || c.Process.Group != nil) && (all || c.Identity.Disk > 0) {
			ids, uses = append(ids, id), append(uses, diskUse{c: c, limit: c.Identity.Disk})
		}
	}
	r.mu.Unlock()
	for i, id := range ids {
		uses[i].used = r.store.Sandbox(id).DiskUse(ctx)
	}
	return uses
}

// evictForDisk ends the containers that are over their limits and, while the node is short of room, the one that uses most.
func (r *Runner) evictForDisk(uses []diskUse) {
	short := r.shortfall()
	r.mu.Lock()
	defer r.mu.Unlock()
	var (
		candidates []diskUse
		freeable   structs.Bytes
	)
	for _, c := range r.containers {
		// To stop it frees none of that, but keeps the disk from filling.
		if len(c.Volumes) > 0 && !c.Ended() {
			if growth := r.judgeVolumes(c, short > 0); growth >= leastEvicted && !c.held() && !c.evicted() {
				candidates, freeable = append(candidates, diskUse{c: c, used: growth}), freeable+growth
			}
		}
	}
	for _, use := range uses {
		if use.c.diskUsed = use.used; use.limit > 0 && use.used > use.limit {
			r.evict(use.c, fmt.Sprintf("out of disk: its files took %s, over its limit of %s; raise disk, or use less", use.used, use.limit))
		}
		switch c := use.c; {
		case c.held():
		case c.evicted() || c.Ended():
			if short > 0 && !c.Ended() && time.Since(c.evictedAt) > leaderTimeout {
				c.stopsAlone = true
				r.toKeeper.Add(c.id())
			}
			short -= use.used // that room is coming
		case use.limit == 0 && use.used >= leastEvicted:
			candidates, freeable = append(candidates, use), freeable+use.used
		}
	}
	if short <= 0 || freeable < short { // the room has then gone to something else
		return
	}
	most := slices.MaxFunc(candidates, func(a, b diskUse) int { return cmp.Compare(a.used, b.used) })
	r.evict(most.c, fmt.Sprintf("out of disk: node %s had less than %s free, and its files took the most, %s; use less, or reserve room with disk, or with a volume's size",
		r.cfg.Node, r.cfg.MinFreeDisk, most.used))
}

// evict is called with the lock held.
func (r *Runner) evict(c *container, reason string) {
	if c.Ended() || c.evicted() {
		return
	}
	r.log.Warn("stopping a container, and removing its files but for its volumes", "container", c.id(), "held", c.held(), "reason", reason)
	c.unfit, c.evictedAt = &wire.Unfit{Reason: reason, Evicted: true}, time.Now()
	r.toReport.Add(c.id())
}

// held goes by the last that was heard. The keeper has the final word.
func (c *container) held() bool {
	if status := c.Process.GameStatus; status != nil {
		return (&structs.GameServer{Identity: c.Identity, Game: status.Game}).Held()
	}
	return c.orders.Claim != nil
}

// withEviction adds the node's own order to stop, once it has given up on the leader's.
func (c *container) withEviction(orders structs.Orders) structs.Orders {
	if !c.stopsAlone {
		return orders
	}
	drain := c.unfit.Drain()
	stop := new(*cmp.Or(orders.Stop, c.Identity.DefaultStop, &structs.StopOrder{Grace: structs.DefaultGrace}).Within(drain.MaxGrace))
	if status := c.Process.GameStatus; status != nil && orders.Stop == nil {
		stop.Seen = status.Version
	}
	// A game reports its drain, so this one has only what a cluster of any format can store.
	orders.Drain, orders.Stop = cmp.Or(orders.Drain, &structs.Drain{Reason: drain.Reason, Outcome: drain.Outcome}), stop
	return orders
}
