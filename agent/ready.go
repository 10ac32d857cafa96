package agent

import (
	"context"
	"errors"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// readyTimeout outlasts an election, so that a load balancer does not drop every agent during one.
	readyTimeout = 2 * time.Second
	inTouchPause = 20 * time.Millisecond
)

// ready says why requests should go to another agent, if they should.
func (a *agent) ready(ctx context.Context) error {
	select {
	case <-a.departure.asked:
		return errors.New("this agent is leaving")
	default:
	}
	if a.server != nil && !a.server.CaughtUp() {
		return errors.New("this server has not caught up with a leader")
	}
	ctx, cancel := context.WithTimeout(rpc.WithCredential(ctx, rpc.Credential{}), readyTimeout)
	defer cancel()
	if _, _, err := rpc.OwnRights.Call(ctx, a.client, &structs.None{}, rpc.Options{}); err != nil {
		return errors.New("this agent cannot reach a leader")
	}
	for a.runner != nil && !a.runner.InTouch() {
		if !rpc.Sleep(ctx, inTouchPause) {
			return errors.New("this node gets no orders from the leader; see its log")
		}
	}
	return nil
}
