package server

import (
	"context"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

func (s *Server) bindNode() {
	serveWrite(s, rpc.Report, fsm.ApplyReport)
	serveOnLeader(s, rpc.Answer, (*leadership).answer)
	rpc.Assignments.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named], send func(structs.Assignments) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *leadership) error {
			return l.dispatcher.Stream(ctx, req.Body.Name, func(message structs.Assignments) error {
				// A node hears of a grant only once there is something to start, or to end.
				message.Containers = slices.DeleteFunc(message.Containers, func(a structs.Assignment) bool { return a.Container.Vacant() })
				return send(message)
			})
		})
	})
	serveOnLeader(s, rpc.Logs, (*leadership).logs)
	serveOnLeader(s, rpc.Exec, (*leadership).exec)
	serveOnLeader(s, rpc.Usage, (*leadership).usage)
}
