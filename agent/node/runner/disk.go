package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// The free room is looked at every pressureInterval. The rest is done every diskInterval, or under pressure.
	pressureInterval = time.Second
	diskInterval     = 5 * time.Second
	// measuringShare is how many times longer the pause is than the time that measuring has taken.
	measuringShare = 10
	// keepHomes is how long a container's directory outlasts it. Its output stays for as long as its record.
	keepHomes = structs.Hour
)

// watchDisk collects what is no longer needed, and takes the node out of service while its disk is in trouble.
func (r *Runner) watchDisk(ctx context.Context) {
	var checked, measureAt time.Time
	for rpc.Sleep(ctx, pressureInterval) {
		if r.shortfall() == 0 && r.fingerprint().Disk != structs.RefusedDiskFull && time.Since(checked) < diskInterval {
			continue
		}
		r.checkDisk()
		if checked = time.Now(); checked.After(measureAt) {
			uses := r.measure(ctx, r.shortfall() > 0)
			r.evictForDisk(uses)
			r.reviseDiskOffer(ctx, uses)
			measureAt = time.Now().Add(measuringShare * time.Since(checked))
		}
	}
}

// shortfall returns how far the free room is below the least that the node keeps.
func (r *Runner) shortfall() structs.Bytes {
	free, err := datadir.Free(r.cfg.Dir)
	if err != nil {
		return 0 // probeDisk reports it
	}
	return max(r.cfg.MinFreeDisk-structs.Bytes(free), 0)
}

func (r *Runner) checkDisk() {
	trouble, err := r.probeDisk()
	if r.collect(trouble == structs.RefusedDiskFull); trouble == structs.RefusedDiskFull {
		trouble, err = r.probeDisk()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch trouble {
	case r.disk:
		return
	case structs.Fits:
		r.log.Info("the node's disk has recovered, and it takes work again")
	default:
		r.log.Error("the node takes no new work", "error", err)
	}
	r.disk = trouble
	r.fingerprintChanged.Raise()
}

func (r *Runner) probeDisk() (structs.Refusal, error) {
	free, err := datadir.Free(r.cfg.Dir)
	if err == nil && structs.Bytes(free) < r.cfg.MinFreeDisk {
		return structs.RefusedDiskFull, fmt.Errorf("%s has %s free, and -min-free-disk is %s", r.cfg.Dir, structs.Bytes(free), r.cfg.MinFreeDisk)
	}
	switch err = errors.Join(err, datadir.Probe(filepath.Join(r.cfg.Dir, "probe"))); {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return structs.RefusedDiskFull, err
	case err != nil:
		return structs.RefusedDiskFailing, err
	}
	return structs.Fits, nil
}

// collect removes downloads and containers' directories that have long been unused or, if urgent, are unused now.
func (r *Runner) collect(urgent bool) {
	var due []string
	now := structs.TimeOf(time.Now())
	r.mu.Lock()
	for id, c := range r.containers {
		if c.Ended() && !c.collected && (urgent || c.evicted() || now.Sub(c.EndedAt) > keepHomes) {
			due, c.collected = append(due, id), true
		}
	}
	r.mu.Unlock()
	if err := r.content.Collect(urgent); err != nil {
		r.log.Warn("could not remove unused artifacts and layers", "error", err)
	}
	for _, id := range due {
		if err := r.store.RemoveHome(id); err != nil {
			r.log.Warn("could not remove a container's directory", "container", id, "error", err)
		}
	}
}

// freeFiles removes the containers that have ended and that the leader has
// forgotten. It has its own loop, since a large directory takes long.
func (r *Runner) freeFiles(ctx context.Context) {
	for {
		select {
		case <-r.toFree.filled:
		case <-ctx.Done():
			return
		}
		for _, id := range r.toFree.Take() {
			if c := r.drop(id); c != nil {
				r.removeFiles(c)
			}
			if ctx.Err() != nil {
				return
			}
		}
	}
}

// drop takes a container out of the table if nobody needs it any more.
func (r *Runner) drop(id string) *container {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.containers[id]
	if c == nil || !c.forgotten || !c.exitReported {
		return nil
	}
	delete(r.containers, id)
	return c
}

func (r *Runner) removeFiles(c *container) {
	if err := r.store.Remove(c.id()); err != nil {
		r.log.Warn("could not remove a container's files", "container", c.id(), "error", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accounts.release(c)
}
