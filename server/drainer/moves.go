package drainer

import (
	"crypto/rand"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs/wire"
)

// movePause spaces the looks at moves that wait, each of which goes through all the nodes.
const movePause = 50 * time.Millisecond

// MoveVolumes takes each move of volumes through the steps that no node reports, until the term ends.
func MoveVolumes(term *consensus.Term) {
	for term.Ctx.Err() == nil {
		volumesChanged, unwatchVolumes := term.FSM.Watch(fsm.AllVolumes)
		workersChanged, unwatchWorkers := term.FSM.Watch(fsm.AllWorkers)
		due, next := term.FSM.State().MovesToAdvance(term.Now())
		for _, set := range due {
			if now := term.FSM.State(); now.CanAdvance(set.Application, set.Index) { // an earlier step may have taken its turn
				_, err := consensus.Decide(term.Ctx, term, fsm.AdvanceMove, &wire.MoveStep{Application: set.Application, Index: set.Index, Secret: rand.Text()})
				term.Failed("advance the move of "+set.Name(), err)
			}
		}
		pause := maxSleep
		if len(due) > 0 {
			pause = 0
		} else if next != 0 {
			pause = min(pause, next.Sub(term.Now()).Std())
		}
		select {
		case <-volumesChanged:
		case <-workersChanged:
		case <-time.After(pause):
		case <-term.Ctx.Done():
		}
		unwatchVolumes()
		unwatchWorkers()
		rpc.Sleep(term.Ctx, movePause)
	}
}
