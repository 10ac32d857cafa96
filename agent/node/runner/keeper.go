package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// keeperTries is how often a keeper may fail to start before the containers that wait for it fail too.
const keeperTries = 3

// resume fills the table from what earlier runs left. It returns no client if nothing needs a keeper.
func (r *Runner) resume(ctx context.Context) (*keeper.Client, error) {
	hasKeeper := r.store.HasKeeper() // asked first, since the records are final only without one
	records, err := r.store.Records()
	if err != nil {
		return nil, err
	}
	r.remember(records) // so that Live counts them even if no keeper answers
	if !hasKeeper && r.Live() == 0 {
		return nil, nil
	}
	client, records, err := keeper.Attach(ctx, r.store, r.cfg.Ephemeral)
	if err != nil {
		return nil, err
	}
	r.remember(records)
	r.reconcile(ctx, records)
	return client, nil
}

func (r *Runner) remember(records []keeper.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		c, before := &container{Record: record, inherited: true}, r.containers[record.Identity.ID]
		r.containers[c.id()] = c
		r.accounts.note(c)
		if !c.Ended() {
			r.content.Retain(c.id(), c.Held...)
			r.retainVolumes(c.id(), c.Identity.VolumeDir, c.Volumes)
		} else if before != nil && !before.Ended() { // a new keeper has found it gone, as after a reboot
			r.content.Release(c.id())
			r.releaseVolumes(c)
		}
	}
}

// followKeeper passes orders to the keeper and takes in its news. It starts one
// whenever a live container has none, and returns the last client, if any.
func (r *Runner) followKeeper(ctx context.Context, client *keeper.Client) *keeper.Client {
	retry := newRetrier()
	for ctx.Err() == nil {
		switch {
		case client != nil:
			if r.converse(ctx, client); ctx.Err() != nil {
				return client
			}
			_ = client.Close() // it is known to have died
			client = nil
			r.log.Warn("the keeper has died; the next adopts its containers", "containers", r.Live())
			retry.pause(ctx)
		case r.Live() > 0:
			client = r.attach(ctx, &retry)
		default:
			select {
			case <-r.toKeeper.filled:
			case <-ctx.Done():
			}
		}
	}
	return client
}

// converse returns when ctx ends or the keeper dies.
func (r *Runner) converse(ctx context.Context, client *keeper.Client) {
	r.instruct(client)
	for {
		select {
		case <-r.toKeeper.filled:
			r.instruct(client)
		case update, open := <-client.Updates():
			if !open {
				return
			}
			r.observeAll(ctx, update.Records)
		case <-ctx.Done():
			return
		}
	}
}

func (r *Runner) observeAll(ctx context.Context, records []keeper.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		if c := r.containers[record.Identity.ID]; c != nil {
			r.observe(ctx, c, record)
		}
	}
}

// Keeper takes a runner's instructions, as a keeper.Client does.
type Keeper interface {
	Start(*keeper.Launch)
	Order(id string, orders structs.Orders)
}

func (r *Runner) instruct(client Keeper) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room := sync.OnceValue(r.roomTaken)
	for _, id := range r.toKeeper.Take() {
		c := r.containers[id]
		switch {
		case c == nil || c.Ended() || c.preparing():
		case c.unstarted() && (c.orders.Stop != nil || c.disowned): // a keeper died with its launch unread
			r.end(c, structs.ExitUnknown, stoppedEarly)
		case c.unstarted() && (r.runsSameIndex(c) || !room().TakeIfFree(c.Identity.Lease)):
			r.end(c, structs.ExitUnknown, "its room on node "+r.cfg.Node+" was taken by a container that the leader had given up on")
		case c.unstarted():
			client.Start(c.launch)
			c.launchSent, r.launching[id] = true, true
			fallthrough
		default:
			if orders := c.withEviction(c.orders); orders.Stop != nil || orders.Drain != nil || orders.Claim != nil || c.Process.GameStatus != nil {
				orders.Checks = c.conditions
				client.Order(id, orders)
			}
		}
	}
}

// roomTaken accounts for all that may be running. The leader's account can lack some of that: a person
// can make it give up on a container, and it may grant the room again before it hears otherwise.
func (r *Runner) roomTaken() *structs.Worker {
	w := &structs.Worker{Fingerprint: r.cfg.Fingerprint}
	for _, c := range r.containers {
		if !c.Ended() && !c.unstarted() {
			lease := c.Identity.Lease
			if lease.Writes == nil { // it may have started before leases had them
				lease.Writes = c.writes
			}
			w.Take(lease)
		}
	}
	return w
}

// runsSameIndex reports whether an earlier run of a job's index may still write what this one is to.
func (r *Runner) runsSameIndex(c *container) bool {
	for _, write := range c.Identity.Writes {
		for _, other := range r.containers {
			if !other.Ended() && !other.unstarted() && other.Identity.Index == c.Identity.Index && slices.ContainsFunc(other.Identity.Writes, write.ExcludesAtSameIndex) {
				return true
			}
		}
	}
	return false
}

// attach returns nil, after a pause, if no keeper can be had.
func (r *Runner) attach(ctx context.Context, retry *retrier) *keeper.Client {
	client, records, err := keeper.Attach(ctx, r.store, r.cfg.Ephemeral)
	if err == nil {
		retry.succeed()
		r.reconcile(ctx, records)
		return client
	}
	if retry.fail(err) && ctx.Err() == nil {
		r.log.Error("containers have no keeper", "error", err)
	}
	if retry.pause(ctx) && retry.failures >= keeperTries {
		r.failUnstarted(err)
	}
	return nil
}

// reconcile makes the table agree with a keeper that has just been met.
func (r *Runner) reconcile(ctx context.Context, records []keeper.Record) {
	byID := make(map[string]keeper.Record, len(records))
	for _, record := range records {
		byID[record.Identity.ID] = record
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, c := range r.containers {
		if record, known := byID[id]; known {
			r.observe(ctx, c, record)
		} else if c.launch == nil && !c.preparing() && !c.Ended() {
			r.end(c, structs.ExitUnknown, "its keeper died, and its files are gone")
		}
		c.launchSent = false
		r.toKeeper.Add(id)
	}
}

// failUnstarted is how the reason reaches whoever waits for a container.
func (r *Runner) failUnstarted(reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.containers {
		if c.unstarted() {
			r.end(c, sandbox.ExitCannotStart, "cannot "+reason.Error())
		}
	}
}

// detach parts with the keeper, which ends ephemeral containers. If it has just
// died, that takes another.
func (r *Runner) detach(ctx context.Context, client *keeper.Client) (err error) {
	parted := client != nil && client.Close() == nil
	if !r.cfg.Ephemeral {
		return nil
	}
	if !parted && r.Live() > 0 {
		if client, _, err = keeper.Attach(ctx, r.store, true); err == nil {
			err = client.Close()
		}
		if err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.containers {
		if !c.Ended() {
			r.end(c, structs.ExitUnknown, "its agent stopped")
		}
	}
	return nil
}
