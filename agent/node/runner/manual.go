package runner

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Manual is a runner with all its rules and none of its loops, files or connections. Each method
// is one turn of a loop, so that a simulation can choose their order. It is for one goroutine,
// for templates that fetch nothing, and for a keeper whose records list no checks.
type Manual struct{ r *Runner }

// NewManual begins a run of the agent with what its keeper has.
func NewManual(node, run string, fingerprint structs.Fingerprint, records []keeper.Record) Manual {
	m := Manual{newRunner(Config{Node: node, Fingerprint: fingerprint}, run)}
	m.r.lifetime, m.r.content = context.Background(), &content.Store{}
	m.r.node = &sandbox.Node{Dir: m.r.store.Sandbox}
	m.r.awaitPorts = func(context.Context, structs.Identity, *structs.Template) error { return nil }
	m.r.remember(records)
	m.Attach(records)
	return m
}

// Attach takes in the greeting of a new keeper.
func (m Manual) Attach(records []keeper.Record) { m.r.reconcile(m.r.lifetime, records) }

// Observe takes in the keeper's news.
func (m Manual) Observe(records ...keeper.Record) { m.r.observeAll(m.r.lifetime, records) }

// Instruct passes on what is due to the keeper.
func (m Manual) Instruct(k Keeper) { m.r.instruct(k) }

// Receive takes in a message of the leader's stream, and prepares what that has to start.
// An error ends the session.
func (m Manual) Receive(message wire.Assignments) error {
	defer m.r.helpers.Wait()
	return m.r.receive(m.r.lifetime, message, false)
}

// Check takes in the result of a check, and reports whether the container is being probed.
func (m Manual) Check(id string, result structs.Condition) bool {
	c := m.r.containers[id]
	if c == nil || c.stopChecks == nil || c.Ended() || c.stopping() {
		return false
	}
	m.r.noteCheck(c, result)
	return true
}

// FullReport returns the report that begins a session, split at that many bytes.
func (m Manual) FullReport(bytes int) *wire.Report {
	m.r.fullReportBytes = bytes
	return m.r.fullReport(m.r.fingerprint())
}

// Resumption returns what begins a session in place of a full report, or nil. It reports no changes until the stream has begun.
func (m Manual) Resumption() *wire.Resumption { return m.r.resumption(m.r.fingerprint()) }

// StartOver takes in the leader's refusal of a stream.
func (m Manual) StartOver() { m.r.startOver() }

// Changes returns the next report of a session, or nil, and when to ask again even if nothing changes.
func (m Manual) Changes(now time.Time) (*wire.Report, time.Time) {
	items, retryAt := m.r.changes(now)
	if len(items) == 0 {
		return nil, retryAt
	}
	return m.r.nextReport(items), retryAt
}

// TakeReply takes in the leader's answer to a report. An error ends the session.
func (m Manual) TakeReply(report *wire.Report, other *wire.OtherRun) error {
	return m.r.takeReply(report, other)
}

// Free returns the containers whose files are to be removed.
func (m Manual) Free() (ids []string) {
	for _, id := range m.r.toFree.Take() {
		if m.r.drop(id) != nil {
			ids = append(ids, id)
		}
	}
	return ids
}
