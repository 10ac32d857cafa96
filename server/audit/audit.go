// Package audit adds to the trail what is no command of its own. It gathers what could flood that, and has it written in bounded batches.
package audit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

const (
	// Counts are written after gatherTime, and then no more for restTime.
	gatherTime, restTime = time.Second, 10 * time.Second
	// maxKinds bounds the records of one batch. Calls of any further kind are counted as one.
	maxKinds = 64
)

// Trail implements rpc.Auditor.
type Trail struct {
	node    *consensus.Node
	options []string
	filled  dirty.Signal

	mu sync.Mutex
	// counted is nil unless Run does.
	counted map[kind]*structs.AuditRecord
}

// kind is what the calls that are counted together have in common.
type kind struct{ user, accessor, from, via, action, result string }

// New takes those of structs.AuditOptions that are wanted.
func New(node *consensus.Node, options []string) *Trail {
	return &Trail{node: node, options: options, filled: dirty.NewSignal()}
}

// Wants implements rpc.Auditor.
func (t *Trail) Wants(option string) bool { return slices.Contains(t.options, option) }

// Record implements rpc.Auditor. A cluster of the first format has no trail.
func (t *Trail) Record(ctx context.Context, record structs.AuditRecord) (err error) {
	if t.node.FSM.State().Format() >= structs.Format2 {
		_, err = consensus.Propose(ctx, t.node, fsm.RecordAudit, fsm.Header{}, &[]structs.AuditRecord{record})
	}
	return err
}

// Count implements rpc.Auditor. It does nothing on a follower. The first call of a kind gives the error, and each adds its targets.
func (t *Trail) Count(record structs.AuditRecord) {
	const maxTargets = 8
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counted == nil {
		return
	}
	key := kind{record.User, record.Accessor, record.From, record.Via, record.Action, record.Result}
	if t.counted[key] == nil && len(t.counted) >= maxKinds {
		key, record = kind{result: record.Result}, structs.AuditRecord{User: "(others)", Action: "(various)", Result: record.Result}
	}
	sum, targets := t.counted[key], record.Targets
	if sum == nil {
		sum, record.Targets, record.Class = &record, nil, structs.AuditCounted
		t.counted[key] = sum
	}
	for _, target := range targets {
		if len(sum.Targets) < maxTargets && !slices.Contains(sum.Targets, target) {
			sum.Targets = append(sum.Targets, target)
		}
	}
	sum.Count++
	t.filled.Raise()
}

// Begin has calls counted from now on. Run must follow.
func (t *Trail) Begin() { t.swap(map[kind]*structs.AuditRecord{}) }

func (t *Trail) swap(next map[kind]*structs.AuditRecord) (batch []structs.AuditRecord) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, record := range t.counted {
		batch = append(batch, *record)
	}
	t.counted = next
	return batch
}

// Run writes the counts until the term ends. Those that it has yet to write are then lost.
func (t *Trail) Run(term *consensus.Term) {
	defer t.swap(nil)
	for {
		select {
		case <-t.filled:
		case <-term.Ctx.Done():
			return
		}
		rpc.Sleep(term.Ctx, gatherTime)
		if batch := t.swap(map[kind]*structs.AuditRecord{}); len(batch) > 0 && term.FSM.State().Format() >= structs.Format2 {
			_, err := consensus.Decide(term.Ctx, term, fsm.RecordAudit, &batch)
			term.Failed("add to the audit trail", err)
			rpc.Sleep(term.Ctx, restTime)
		}
	}
}
