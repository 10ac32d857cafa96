// Package drainer has the leader's loops that finish the drains of nodes, and move volumes.
package drainer

import (
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

// maxSleep bounds how late a deadline is met after the machine's clock is set forward, at format 1.
const maxSleep = time.Minute

// Run works until the term ends. A worker changes whenever one of its containers ends.
func Run(term *consensus.Term) {
	for term.Ctx.Err() == nil {
		changed, done := term.FSM.Watch(fsm.AllWorkers)
		nodes, deadline := term.FSM.State().NodesToClear(term.Now())
		for _, node := range nodes {
			_, err := consensus.Decide(term.Ctx, term, fsm.ClearNode, &structs.Named{Name: node})
			term.Failed("clear node "+node, err)
		}
		pause := maxSleep
		if len(nodes) > 0 {
			pause = 0
		} else if deadline != 0 {
			pause = min(pause, deadline.Sub(term.Now()).Std())
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-term.Ctx.Done():
		}
		done()
	}
}
