// Package gc is the leader's loop that removes records whose time is up.
package gc

import (
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

const interval = time.Minute

// Run works until the term ends.
func Run(term *consensus.Term) {
	for rpc.Sleep(term.Ctx, interval) {
		for term.FSM.State().Reapable(term.Now()) {
			if _, err := consensus.Decide(term.Ctx, term, fsm.Reap, &structs.None{}); term.Failed("reap", err) {
				break
			}
		}
	}
}
