package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// steadyAfter is how long a stream must last for its break not to count as one more failure in a row.
	steadyAfter = time.Second
	// quietFor hides the breaks that are normal: an election, or a new node's wait to be recorded as a member.
	quietFor = 5 * time.Second
	// While the keeper has busyLaunches to carry out, it needs no more work, and plain starts and ends are gathered
	// for gatherFor. They then share a log entry and its syncs, and a short run is reported once.
	busyLaunches = 4
	gatherFor    = 50 * time.Millisecond
)

var (
	errStreamEnded    = errors.New("the leader ended the stream")
	errNewFingerprint = errors.New("the node has a new fingerprint to report")
)

// followLeader holds one session after another.
func (r *Runner) followLeader(ctx context.Context) {
	var (
		retry  = newRetrier()
		lostAt = time.Now()
		warned bool
		// fingerprint is that of the last full report.
		fingerprint structs.Fingerprint
	)
	for {
		var (
			err   error
			began time.Time
		)
		resume := r.resumption(fingerprint)
		if resume == nil {
			fingerprint = r.fingerprint()
			full := r.fullReport(fingerprint)
			full.Volumes = r.volumes.Copies()
			err = r.report(ctx, full)
		}
		if err == nil {
			err = r.session(ctx, fingerprint, resume, func() {
				if began = time.Now(); warned {
					r.log.Info("the node is in touch with the leader again")
				}
				warned = false
			})
		}
		if began.IsZero() && structs.CodeOf(err) != structs.Unavailable { // the leader has refused it
			r.startOver()
		} else if !began.IsZero() && time.Since(began) > steadyAfter {
			retry.succeed()
			if !errors.Is(err, errNewFingerprint) { // all the other nodes may have lost the leader too
				r.cfg.Client.AwaitTurn(ctx)
			}
			lostAt = time.Now()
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

// complain tells any server that answers while the node cannot follow the leader, which may then hand over.
func (r *Runner) complain(ctx context.Context) {
	for wasInTouch := true; rpc.Sleep(ctx, structs.ComplaintInterval.Std()); {
		inTouch := r.InTouch()
		if !inTouch && !wasInTouch {
			_, _ = rpc.Complain.Call(ctx, r.cfg.Client, &structs.Named{Name: r.cfg.Node}) // followLeader logs the trouble
		}
		wasInTouch = inTouch
	}
}

func (r *Runner) fingerprint() structs.Fingerprint {
	r.mu.Lock()
	defer r.mu.Unlock()
	fingerprint := r.cfg.Fingerprint
	fingerprint.Meta, fingerprint.Disk, fingerprint.DiskCapacity, fingerprint.Leaving = r.meta, r.disk, r.diskOffered, r.leaving
	return fingerprint
}

// isStill reports whether the node's fingerprint is the one that it was.
func (r *Runner) isStill(was structs.Fingerprint) bool {
	now := r.fingerprint()
	return now.Leaving == was.Leaving && now.Disk == was.Disk && now.DiskCapacity == was.DiskCapacity && maps.Equal(now.Meta, was.Meta)
}

// session follows the stream and reports changes, until either fails. A change of fingerprint ends it too:
// after Leave, only a new stream's full list shows that no container is still on its way. It calls begun at the stream's first message.
func (r *Runner) session(ctx context.Context, fingerprint structs.Fingerprint, resume *wire.Resumption, begun func()) error {
	defer r.inTouch.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	startReporting := sync.OnceFunc(func() { group.Go(func() error { return r.reportChanges(ctx) }) })
	begun = sync.OnceFunc(begun)
	if resume == nil { // or the leader has yet to say that it needs no full report
		startReporting()
	}
	group.Go(func() error {
		return cmp.Or(rpc.Assignments.Follow(ctx, r.cfg.Client, &wire.Following{Name: r.cfg.Node, Resume: resume}, func(message wire.Assignments) error {
			begun()
			defer startReporting()
			return r.receive(ctx, message, fingerprint.Leaving)
		}), errStreamEnded)
	})
	group.Go(func() error {
		for r.isStill(fingerprint) {
			select {
			case <-r.fingerprintChanged:
			case <-ctx.Done():
				return nil
			}
		}
		return errNewFingerprint
	})
	return group.Wait()
}

// reportChanges keeps one report in flight. What changes meanwhile makes up the next.
func (r *Runner) reportChanges(ctx context.Context) error {
	for retry, gathered := (<-chan time.Time)(nil), (<-chan time.Time)(nil); ; {
		select {
		case <-r.toReportSoon.filled:
			if gathered == nil {
				gathered = time.After(gatherFor)
			}
			continue
		case <-gathered:
		case <-r.toReport.filled:
		case <-retry:
		case <-ctx.Done():
			return nil
		}
		gathered = nil
		items, retryAt := r.changes(time.Now())
		for len(items) > 0 {
			batch := structs.FirstBatch(items, wire.MaxReportItems, wire.MessageBytes)
			if err := r.report(ctx, r.nextReport(batch)); err != nil {
				return err
			}
			items = items[len(batch):]
		}
		if retry = nil; !retryAt.IsZero() {
			retry = time.After(time.Until(retryAt))
		}
	}
}
