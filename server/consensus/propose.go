package consensus

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// enqueueTimeout is how long a write may wait for Raft to take it.
const enqueueTimeout = 2 * time.Second

// Decide commits a decision of the leader's own, which holds only in its term.
func Decide[In, Out any](ctx context.Context, t *Term, command *fsm.Command[In, Out], in *In) (Out, error) {
	return Propose(ctx, t.Node, command, fsm.Header{Term: t.Number, Epoch: t.epoch}, in)
}

// Propose is the one place where an entry enters the log.
func Propose[In, Out any](ctx context.Context, n *Node, command *fsm.Command[In, Out], header fsm.Header, in *In) (out Out, _ error) {
	header.Time = structs.Now()
	entry, err := command.Encode(n.FSM.State(), header, in)
	if err != nil {
		return out, err
	}
	future, err := n.apply(entry, sheddable(command, header))
	if err != nil {
		return out, err
	}
	switch err := await(ctx, future); {
	case err == nil:
		commitSeconds.Observe(time.Since(header.Time.Std()).Seconds())
		return command.Result(future.Response())
	case ctx.Err() != nil:
		return out, ctx.Err()
	case errors.Is(err, raft.ErrEnqueueTimeout):
		writesShed.Inc()
		return out, errOverloaded
	default:
		redirect := n.Redirect()
		redirect.Uncertain = !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrLeadershipTransferInProgress)
		return out, redirect
	}
}
