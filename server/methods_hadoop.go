package server

import (
	"context"
	"slices"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Leads reports whether this server is the leader, and ready to act as one.
func (s *Server) Leads() bool { return s.leadership() != nil }

func (s *Server) bindHadoop() {
	serveOnLeader(s, rpc.Sizes, func(l *leadership, _ context.Context, _ *structs.None) (structs.Sizes, error) {
		return l.fsm.State().Sizes(), nil
	})
	serveOnLeader(s, rpc.AttemptSecret, func(l *leadership, _ context.Context, v *wire.Visit) (string, error) {
		state := l.fsm.State()
		isThere := func(c *structs.Container) bool { return structs.Fold(c.Node) == structs.Fold(v.Node) }
		if !slices.ContainsFunc(state.Grants(v.Attempt), isThere) {
			return "", structs.Errorf(structs.NotFound, "%s has no container on node %s", v.Attempt, v.Node)
		}
		return state.SigningKey().Secret(v.Attempt.String()), nil
	})
}
