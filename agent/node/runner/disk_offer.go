package runner

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/structs"
)

// A new offer of disk costs a new stream and a full report, so few are made.
const (
	// The offer follows the room once they differ by one part in offerSteps, and by leastOfferChange.
	offerSteps       = 20
	leastOfferChange = 16 * structs.MiB
	// lowerEvery keeps a container that writes and deletes from having it go up and down all the time.
	lowerEvery = time.Minute
)

// spareDisk is the free room beyond the least that the node keeps. It may be negative.
func (r *Runner) spareDisk() structs.Bytes {
	free, _ := datadir.Free(r.cfg.Dir) // probeDisk reports a failure
	return structs.Bytes(free) - r.cfg.MinFreeDisk
}

func usedWithinLimits(uses []diskUse) (used structs.Bytes) {
	for _, use := range uses {
		used += min(use.used, use.limit)
	}
	return used
}

// diskCapacity is the room that is free, or is used within a reservation.
func (r *Runner) diskCapacity(uses []diskUse) structs.Bytes {
	return max(r.spareDisk()+usedWithinLimits(uses)+r.volumes.UsedWithinSizes(), 0)
}

// reviseDiskOffer is only called by watchDisk.
func (r *Runner) reviseDiskOffer(ctx context.Context, uses []diskUse) {
	r.mu.Lock()
	offered := r.diskOffered
	r.mu.Unlock()
	capacity, step := r.diskCapacity(uses), max(offered/offerSteps, leastOfferChange)
	if capacity > offered+step {
		// What has been deleted since it was measured would count twice, as free and as used.
		spare := r.spareDisk()
		used := usedWithinLimits(r.measure(ctx, false)) + r.volumes.MeasureWithinSizes(ctx)
		if capacity = min(spare, r.spareDisk()) + used; capacity > offered+step {
			r.offerDisk(capacity)
		}
	} else if capacity < offered-step && time.Since(r.diskLoweredAt) > lowerEvery {
		r.diskLoweredAt = time.Now()
		r.offerDisk(capacity)
	}
}

func (r *Runner) offerDisk(capacity structs.Bytes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.diskOffered = capacity
	r.fingerprintChanged.Raise()
}
