package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// steadyAfter is how long a stream must last for its break not to count as one more failure in a row.
	steadyAfter = time.Second
	// quietFor hides the breaks that are normal: an election, or a new node's wait to be recorded as a member.
	quietFor = 5 * time.Second
)

var (
	errStreamEnded = errors.New("the leader ended the stream")
	errNewOffer    = errors.New("the node has a new offer to report")
)

// followLeader holds one session after another.
func (r *Runner) followLeader(ctx context.Context) {
	var (
		retry  backoff
		lostAt = time.Now()
		warned bool
	)
	for {
		offer := r.offer()
		err := r.report(ctx, &offer, r.fullReport())
		if err == nil {
			if warned {
				r.log.Info("the node is in touch with the leader again")
			}
			began := time.Now()
			if err, warned = r.session(ctx, offer), false; time.Since(began) > steadyAfter {
				retry.succeed()
				lostAt = time.Now()
			}
		}
		news := retry.fail(err)
		if !retry.pause(ctx) {
			return
		}
		if (news || !warned) && time.Since(lostAt) > quietFor {
			r.log.Warn("the node takes no work until it reaches the leader; its containers keep running", "error", err)
			warned = true
		}
	}
}

func (r *Runner) offer() structs.Offer {
	r.mu.Lock()
	defer r.mu.Unlock()
	offer := r.cfg.Offer
	offer.Disk, offer.Leaving = r.disk, r.leaving
	return offer
}

// session follows the stream and reports changes, until either fails. A change of offer ends it too:
// after Leave, only a new stream's full list shows that no container is still on its way.
func (r *Runner) session(ctx context.Context, offer structs.Offer) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return cmp.Or(rpc.Assignments.Follow(ctx, r.cfg.Client, &structs.Named{Name: r.cfg.Node}, func(message structs.Assignments) error {
			r.receive(ctx, message, offer.Leaving)
			return nil
		}), errStreamEnded)
	})
	group.Go(func() error { return r.reportChanges(ctx) })
	group.Go(func() error {
		for now := r.offer(); now.Leaving == offer.Leaving && now.Disk == offer.Disk; now = r.offer() {
			select {
			case <-r.offerChanged:
			case <-ctx.Done():
				return nil
			}
		}
		return errNewOffer
	})
	return group.Wait()
}

// reportChanges keeps one report in flight. What changes meanwhile makes up the next.
func (r *Runner) reportChanges(ctx context.Context) error {
	for {
		select {
		case <-r.toReport.filled:
		case <-ctx.Done():
			return nil
		}
		for batch := range slices.Chunk(r.changes(), structs.MaxReportItems) {
			if err := r.report(ctx, nil, batch); err != nil {
				return err
			}
		}
	}
}
