package peering

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

// sweepInterval is far longer than a call, so a record that two sweeps have seen is of no claim that is still being made.
var sweepInterval = 30 * time.Second

// keepRefusals is how many sweeps a refusal is kept for. No copy of an attempt outlives its link, which ends far sooner.
const keepRefusals = 4

// sweepSpills frees the keys whose claims have ended. It asks the peers, since a claim can outlast its first TTL.
// It goes by log indexes and its own timer, so no step of the clock can free a key early.
func (l *Leader) sweepSpills() {
	var indexes [keepRefusals]uint64 // of the last sweeps, the newest first
	endedAt := map[string]time.Time{}
	for rpc.Sleep(l.Ctx, sweepInterval) {
		state := l.FSM.State()
		var due []structs.Spill
		open, ended := map[string][]structs.Spill{}, map[string]time.Time{}
		for spill := range state.Spills() {
			switch id := spill.PeeringID; {
			case spill.Attempt == "":
				if spill.CreateIndex <= indexes[keepRefusals-1] {
					due = append(due, *spill)
				}
			case !state.PeeringByID(id).Stands(): // nobody can be asked
				if ended[id] = cmp.Or(endedAt[id], time.Now()); time.Since(ended[id]) > spill.TTL.Std() {
					due = append(due, *spill)
				}
			case spill.CreateIndex <= indexes[0]:
				open[id] = append(open[id], *spill)
			}
		}
		copy(indexes[1:], indexes[:])
		indexes[0], endedAt = state.Index(), ended
		for id, spills := range open {
			due = append(due, l.settle(id, spills)...)
		}
		for batch := range slices.Chunk(due, maxBatch) {
			_, err := consensus.Decide(l.Ctx, l.Term, fsm.RemoveSpills, &batch)
			l.Failed("free spilled keys", err)
		}
	}
}

// settle returns those that the peer has refused for certain.
func (l *Leader) settle(id string, spills []structs.Spill) (refused []structs.Spill) {
	k := l.peer(id).link
	for batch := range slices.Chunk(spills, maxBatch) {
		if k == nil {
			break
		}
		r, err := k.ask(l.Ctx, call{Settle: structs.Each(batch, func(s structs.Spill) string { return s.Attempt })})
		if err != nil {
			break
		}
		refused = append(refused, slices.DeleteFunc(batch, func(s structs.Spill) bool { return !slices.Contains(r.Refused, s.Attempt) })...)
	}
	return refused
}
