package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindNode() {
	servePreparedWrite(s, rpc.Report, fsm.ApplyReport, s.fitReportToFormat)
	s.bindComplaints()
	serveOnLeader(s, rpc.Answer, (*leadership).answer)
	rpc.Assignments.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named], send func(wire.Assignments) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *leadership) error {
			return l.dispatcher.Stream(ctx, req.Body.Name, send)
		})
	})
	serveOnLeader(s, rpc.Logs, (*leadership).logs)
	serveOnLeader(s, rpc.Exec, (*leadership).exec)
	serveOnLeader(s, rpc.Usage, (*leadership).usage)
}
