package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/membership"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindNode() {
	servePreparedWrite(s, rpc.Report, fsm.ApplyReport, s.fitReportToFormat)
	s.bindComplaints()
	serveOnLeader(s, rpc.Answer, (*Leader).answer)
	rpc.Assignments.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named], send func(wire.Assignments) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *Leader) error {
			return l.Dispatcher.Stream(ctx, req.Body.Name, send)
		})
	})
	serveOnLeader(s, rpc.Logs, (*Leader).logs)
	serveOnLeader(s, rpc.Exec, (*Leader).exec)
	serveOnLeader(s, rpc.Usage, (*Leader).usage)
}

// fitReportToFormat leaves out what cannot yet be stored. The node reports it again once the format has risen.
func (s *Server) fitReportToFormat(_ context.Context, _ *rpc.Caller, r *wire.Report) error {
	if s.FSM.State().Format() < structs.Format2 {
		*r = r.InFirstFormat()
	}
	return nil
}

func (s *Server) bindComplaints() {
	var complaints membership.Complaints
	rpc.Complain.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.Named]) (structs.None, rpc.Meta, error) {
		if w := s.FSM.State().Worker(req.Body.Name); w != nil {
			complaints.Add(w.Node)
		}
		return structs.None{}, rpc.Meta{}, nil
	})
	rpc.Complaints.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) ([]string, rpc.Meta, error) {
		return complaints.Recent(), rpc.Meta{}, nil
	})
}
