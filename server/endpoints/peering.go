package endpoints

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindPeering() {
	serveOnLeader(s, rpc.GenerateToken, func(l *Leader, ctx context.Context, q *wire.PeeringRequest) (string, error) {
		return l.Peers.GenerateToken(ctx, q)
	})
	serveOnLeader(s, rpc.Establish, func(l *Leader, ctx context.Context, q *wire.PeeringRequest) (structs.None, error) {
		return l.Peers.Establish(ctx, q)
	})
	serveWrite(s, rpc.DeletePeering, fsm.DeletePeering)
	serveRead(s, rpc.Peerings, s.peerings, always[structs.Named](fsm.AllPeerings))
	serveRead(s, rpc.PeerDatacenters, whole((*fsm.State).PeerDatacenters), always[structs.None](fsm.AllPeerings))
	serveWrite(s, rpc.SaveExports, fsm.SaveExports)
	serveRead(s, rpc.ExportsEntry, whole((*fsm.State).ExportedServices), always[structs.None](fsm.ExportsEntry))
	serveRead(s, rpc.Exports, whole((*fsm.State).Exports), always[structs.None](fsm.AllExports))
}

func (s *Server) peerings(state *fsm.State, q *structs.Named) (found []view.Peering) {
	links := cmp.Or(s.leader(), &Leader{}).Peers
	for _, p := range state.Peerings() {
		if q.Name == "" || q.Name == p.Name {
			found = append(found, links.Status(state, p))
		}
	}
	return found
}

// explainPeers says what is wrong with the peers that an application names.
func (l *Leader) explainPeers(application string) (reasons []string) {
	state := l.FSM.State()
	for _, name := range state.PeersOf(application) {
		if p := state.Peering(name); p != nil {
			if trouble := l.Peers.Status(state, p).Trouble; trouble != "" {
				reasons = append(reasons, fmt.Sprintf("peer %s: %s", name, trouble))
			}
		}
	}
	return reasons
}

func (s *Server) bindQueries() {
	servePreparedWrite(s, rpc.SaveQuery, fsm.SaveQuery, func(_ context.Context, _ *rpc.Caller, q *wire.QuerySaving) error {
		if !q.Replace {
			q.Query.ID = uuid.NewString()
		}
		return nil
	})
	serveWrite(s, rpc.DeleteQuery, fsm.DeleteQuery)
	serveRead(s, rpc.PreparedQueries, func(state *fsm.State, id *structs.Named) []*structs.PreparedQuery {
		if q := state.PreparedQuery(id.Name); q != nil {
			return []*structs.PreparedQuery{q}
		} else if id.Name != "" {
			return nil
		}
		return state.PreparedQueries()
	}, always[structs.Named](fsm.AllQueries))
	serveRead(s, rpc.ExecuteQuery, (*fsm.State).ExecuteQuery, always[wire.QueryExecution](fsm.QueryResults))
}

func (s *Server) releaseAtPeer(ctx context.Context, req *rpc.Request[structs.Named]) (stood bool, _ error) {
	peer, id := structs.SplitClaimID(req.Body.Name)
	err := s.asLeader(ctx, func(ctx context.Context, l *Leader) (err error) {
		stood, err = l.Peers.Release(ctx, peer, id)
		if record := req.Audit(); record != nil {
			record.SetOutcome(err)
			s.cfg.Audit.Count(*record)
		}
		return err
	})
	return stood, err
}
