package server

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func (l *leadership) drainStatus(_ context.Context, node *structs.Named) (view.DrainStatus, error) {
	return l.fsm.State().DrainStatus(node.Name)
}

// clearNodes is the leader's loop that finishes drains. A worker changes whenever one of its containers ends.
func (l *leadership) clearNodes() {
	for l.ctx.Err() == nil {
		changed, done := l.fsm.Watch(fsm.AllWorkers)
		nodes, deadline := l.fsm.State().NodesToClear(now())
		for _, node := range nodes {
			_, err := decide(l.ctx, l, fsm.ClearNode, &structs.Named{Name: node})
			l.failed("clear node "+node, err)
		}
		pause := maxSleep
		if len(nodes) > 0 {
			pause = 0
		} else if deadline != 0 {
			pause = min(pause, time.Until(deadline.Std()))
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-l.ctx.Done():
		}
		done()
	}
}
