package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindRollouts() {
	rpc.Preview.Bind(s.handlers, s.preview)
	serveWrite(s, rpc.Steer, fsm.Steer)
	serveRead(s, rpc.Revisions, (*fsm.State).Revisions, byName(fsm.ApplicationTopic))
	serveWrite(s, rpc.DrainNode, fsm.DrainNode)
	serveOnLeader(s, rpc.DrainStatus, (*leadership).drainStatus)
}

func (s *Server) preview(ctx context.Context, req *rpc.Request[wire.Submission]) (previews []view.Preview, _ rpc.Meta, err error) {
	err = s.asLeader(ctx, func(ctx context.Context, _ *leadership) (err error) {
		if err := s.prepareSubmission(ctx, req.Caller, req.Body); err != nil {
			return err
		}
		previews, err = s.fsm.State().Preview(req.Body, now())
		return err
	})
	return previews, rpc.Meta{}, err
}
