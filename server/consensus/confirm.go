package consensus

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// Confirm returns once a quorum has agreed, since the call began, that this server still leads.
func (t *Term) Confirm(ctx context.Context) error {
	if _, err := t.confirmations.Do(ctx, t.confirm); err != nil {
		return t.Redirect()
	}
	return nil
}

// confirm has a quorum agree that this server still leads. Raft's own check will not do: it counts
// non-voters, and answers to what was sent before it began, which a paused leader finds waiting.
func (t *Term) confirm() (structs.None, error) {
	agreed := mostAgree(t.Ctx, t.peers(), func(ctx context.Context, voter raft.Server) bool {
		if t.isSelf(voter) {
			return t.raft.CurrentTerm() == t.Number
		}
		status, err := rpc.ServerStatus.CallAt(ctx, t.cfg.Client, string(voter.Address), &structs.None{})
		return err == nil && status.Term == t.Number
	})
	if !agreed {
		return structs.None{}, fsm.ErrStaleTerm
	}
	return structs.None{}, nil
}

// mostAgree asks all the voters at once, and ends the questions that are open when it has the answer.
func mostAgree(ctx context.Context, peers []raft.Server, agrees func(context.Context, raft.Server) bool) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	voters := votersAmong(peers)
	answers := make(chan bool, len(voters))
	for _, voter := range voters {
		go func() { answers <- agrees(ctx, voter) }()
	}
	quorum, tally := len(voters)/2+1, map[bool]int{}
	for tally[true] < quorum && len(voters)-tally[false] >= quorum {
		tally[<-answers]++
	}
	return tally[true] >= quorum
}
