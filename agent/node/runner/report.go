package runner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// report sends one report. Calls must not overlap.
func (r *Runner) report(ctx context.Context, report *wire.Report) error {
	other, err := rpc.Report.Call(ctx, r.cfg.Client, report)
	if err != nil {
		return err
	}
	return r.takeReply(report, other)
}

func (r *Runner) nextReport(items []wire.ContainerReport) *wire.Report {
	r.sequence++
	return &wire.Report{Node: r.cfg.Node, Run: r.run, Sequence: r.sequence, Follows: r.follows, Containers: items}
}

// takeReply returns an error if the report was passed over.
func (r *Runner) takeReply(report *wire.Report, other *wire.OtherRun) error {
	if other != nil {
		if !r.heard || other.Silent { // or two agents of one name would take turns for ever
			r.follows = other.Run
		}
		return fmt.Errorf("the leader has last heard from another run of node %q", r.cfg.Node)
	}
	r.heard, r.acknowledged = true, report.Sequence
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range report.Containers {
		if c := r.containers[item.ID]; c != nil && item.Process.Exit != nil {
			r.noteExitReported(c)
		}
	}
	return nil
}

// resumption begins a session as if the last had not broken. It returns nil if only a full report can: the
// leader may lack some of what has been reported, or the fingerprint is no longer the one that it was.
func (r *Runner) resumption(reported structs.Fingerprint) *wire.Resumption {
	isStill := r.isStill(reported)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cursor == nil || r.acknowledged != r.sequence || r.leaving || !isStill {
		return nil
	}
	r.toReport.filled.Raise() // for what the last session was holding back
	for _, c := range r.containers {
		c.assigned = false
	}
	return &wire.Resumption{Run: r.run, Cursor: *r.cursor}
}

// startOver has the next session begin with a full report.
func (r *Runner) startOver() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cursor = nil
}

// fullReport begins a session. It has all but the containers whose end the leader knows. If that is more than
// fits, the rest follow as changes, those that ended longest ago last.
func (r *Runner) fullReport(fingerprint structs.Fingerprint) *wire.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toReport.Take()
	r.toReportSoon.Take()
	r.format, r.cursor = 0, nil
	clear(r.paced)
	var due []*container
	for _, c := range r.containers {
		if c.reported, c.assigned = nil, false; c.hasNews() && !c.exitReported {
			due = append(due, c)
		}
	}
	slices.SortFunc(due, func(a, b *container) int {
		return cmp.Or(cmp.Compare(cmp.Or(b.EndedAt, math.MaxInt64), cmp.Or(a.EndedAt, math.MaxInt64)), cmp.Compare(a.id(), b.id()))
	})
	report := r.nextReport(nil)
	report.Fingerprint = &fingerprint
	for _, c := range due[:min(len(due), wire.MaxFullReportItems)] {
		report.Containers = append(report.Containers, c.report())
	}
	isLarge := structs.Wire.Size(report) > r.fullReportBytes
	if isLarge {
		report.Containers = structs.FirstBatch(report.Containers, len(due), min(wire.MessageBytes, r.fullReportBytes))
	}
	for i, c := range due {
		if i < len(report.Containers) {
			c.reported = new(c.Process)
			continue
		}
		if r.toReport.Add(c.id()); isLarge && len(report.Deferred) < wire.MaxFullReportItems {
			report.Deferred = append(report.Deferred, c.id())
		}
	}
	return report
}

// changes lists what has changed since the last list was made. A container that changes too fast
// is left for a later list, which is due at retryAt unless that is zero.
func (r *Runner) changes(now time.Time) (items []wire.ContainerReport, retryAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, due := range r.paced {
		if !due.After(now) {
			r.toReport.Add(id)
		}
	}
	ids := append(r.toReport.Take(), r.toReportSoon.Take()...)
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		c := r.containers[id]
		if delete(r.paced, id); c == nil || !c.hasNews() || c.exitReported {
			continue
		}
		if due := c.pace.next(); due.After(now) && !c.isAwaited() {
			r.paced[id] = due
			continue
		}
		item := c.report()
		if r.format >= structs.Format2 && item.Identity == nil {
			c.leaveOutKnown(&item)
		}
		c.pace.charge(now, structs.Wire.Size(&item), c.isAwaited())
		c.reported, items = new(c.Process), append(items, item)
	}
	for _, due := range r.paced {
		if retryAt.IsZero() || due.Before(retryAt) {
			retryAt = due
		}
	}
	return items, retryAt
}

// report includes a running container's identity if the leader may have to adopt it.
func (c *container) report() wire.ContainerReport {
	item := wire.ContainerReport{ID: c.id(), Process: c.Process, Conditions: c.conditions, Stopping: c.stopping(), Unfit: c.unfit, Inputs: c.inputs}
	if status := c.Process.GameStatus; status != nil {
		item.Conditions = structs.MergeConditions(status.PlainConditions(), c.conditions)
	}
	if (c.disowned || !c.assigned && c.reported == nil) && c.Process.StartedAt != 0 && !c.Ended() {
		item.Identity = new(c.Identity)
		item.Identity.Peers = ""
	}
	return item
}

// leaveOutKnown replaces a game's data with the difference from its last report. Had that failed, the session would have ended.
func (c *container) leaveOutKnown(item *wire.ContainerReport) {
	if c.reported == nil || c.reported.GameStatus == nil || item.Process.GameStatus == nil || c.leadersVersion > c.reported.GameStatus.Version {
		return
	}
	if item.Edit = item.Process.GameStatus.EditSince(&c.reported.GameStatus.Game); item.Edit != nil {
		item.Process.GameStatus = new(*item.Process.GameStatus)
		item.Process.GameStatus.GameData = structs.GameData{}
	}
}

// isAwaited reports whether the news is of a kind that the container cannot repeat at will, and that somebody waits for.
func (c *container) isAwaited() bool {
	was, is := c.reported, c.Process
	return was == nil || c.Ended() || was.StartedAt != is.StartedAt ||
		is.GameStatus != nil && (was.GameStatus == nil || was.GameStatus.Answer != is.GameStatus.Answer || was.GameStatus.Finished() != is.GameStatus.Finished())
}

// What one container's reports may write to the log.
const (
	paceBytesPerSecond = 16 << 10
	paceBurst          = 16 * time.Second
	// leastReportBytes stands for what a report costs the servers, however small it is.
	leastReportBytes = 512
	// awaitedCredit pays for the reports that follow from a claim, so that a game may be claimed as fast as its matches end.
	awaitedCredit = 500 * time.Millisecond
)

// pace is a token bucket, kept as the time at which it is full again. It may go into debt, so no report is too large for it.
type pace struct{ fullAt time.Time }

// next returns when the next report may go.
func (p *pace) next() time.Time { return p.fullAt.Add(-paceBurst) }

func (p *pace) charge(now time.Time, bytes int, awaited bool) {
	if p.fullAt.Before(now) {
		p.fullAt = now
	}
	if awaited {
		p.fullAt = p.fullAt.Add(-awaitedCredit)
	} else {
		p.fullAt = p.fullAt.Add(time.Duration(max(bytes, leastReportBytes)) * time.Second / paceBytesPerSecond)
	}
}
