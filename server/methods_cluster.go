package server

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindCluster() {
	rpc.ServerStatus.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) (wire.ServerStatus, rpc.Meta, error) {
		return s.status(), rpc.Meta{}, nil
	})
	serveOnLeader(s, rpc.AppliedIndex, (*leadership).appliedIndex)
	serveOnLeader(s, rpc.ForgetMember, (*leadership).forgetMember)
	s.bindKeys()
}
