package endpoints

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// releaseTimeout is how long a release waits for the keeper, so that its caller sees the claim gone.
const releaseTimeout = 2 * time.Second

func (s *Server) bindClaims() {
	rpc.Claim.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.ClaimRequest]) (g *structs.GameServer, _ rpc.Meta, err error) {
		err = s.asLeader(ctx, func(ctx context.Context, l *Leader) (err error) {
			g, err = l.claim(ctx, req.Caller, req.Body)
			return err
		})
		return g, rpc.Meta{}, err
	})
	rpc.Release.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named]) (bool, rpc.Meta, error) {
		if err := structs.CheckClaimID(req.Body.Name); err != nil {
			return false, rpc.Meta{}, err
		}
		stood, err := consensus.Propose(ctx, s.Node, fsm.Release, fsm.Header{Call: req.Call}, req.Body)
		if stood {
			s.awaitRelease(ctx, req.Body.Name)
		}
		return stood, rpc.Meta{}, err
	})
}

func (l *Leader) claim(ctx context.Context, caller *rpc.Caller, q *wire.ClaimRequest) (*structs.GameServer, error) {
	if state := l.FSM.State(); q.Fleet != "" && state.ContainerByKey(q.ScopedKey()) == nil {
		if app := state.Application(q.Fleet); app == nil {
			return nil, structs.NoSuchApplication(q.Fleet, nil)
		} else if app.Kind != structs.Fleet {
			return nil, structs.Errorf(structs.Invalid, "%s is a %s, and only a fleet's containers can be claimed", q.Fleet, app.Kind)
		}
	}
	// The caller's records are of the state in which it arrived, so a fleet that is newer is not among them.
	return l.Claims.Claim(ctx, q, func(fleet string) bool {
		return caller.Records.Application(fleet) != nil && rpc.MayClaim(caller, fleet) == nil
	})
}

func (s *Server) awaitRelease(ctx context.Context, claimID string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	claimed := func() *structs.Container {
		if c := s.FSM.State().Container(structs.ClaimedContainer(claimID)); c != nil && c.Claim != nil && c.Claim.ID == claimID && c.SilentSince == 0 {
			return c
		}
		return nil
	}
	for c := claimed(); c != nil && ctx.Err() == nil; c = claimed() {
		changed, done := s.FSM.Watch(fsm.ApplicationTopic(c.Application))
		if claimed() != nil {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		done()
	}
}
