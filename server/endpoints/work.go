package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindWork() {
	servePreparedWrite(s, rpc.Submit, fsm.Submit, s.prepareSubmission)
	serveWrite(s, rpc.Scale, fsm.Scale)
	servePreparedWrite(s, rpc.Stop, fsm.Stop, prepareStopping)
	s.bindRollouts()
	serveWrite(s, rpc.DeleteQueue, fsm.DeleteQueue)
	serveRead(s, rpc.Queues, whole((*fsm.State).QueueStatuses), always[structs.None](fsm.AllQueues))
	serveRead(s, rpc.Results, (*fsm.State).Results, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Application, (*fsm.State).Status, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Definition, (*fsm.State).Definition, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Applications, whole((*fsm.State).Statuses), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.Containers, (*fsm.State).Containers, fsm.ContainersTopic)
	serveRead(s, rpc.Workers, whole((*fsm.State).Workers), always[structs.None](fsm.AllWorkers))
}

func prepareStopping(_ context.Context, caller *rpc.Caller, stopping *wire.Stopping) error {
	stopping.ByOperator = caller.Allows(acl.Operator, "", acl.Write)
	return nil
}

func (s *Server) bindRollouts() {
	rpc.Preview.Bind(s.handlers, s.preview)
	serveWrite(s, rpc.Steer, fsm.Steer)
	serveRead(s, rpc.Revisions, (*fsm.State).Revisions, byName(fsm.ApplicationTopic))
	serveWrite(s, rpc.DrainNode, fsm.DrainNode)
	serveOnLeader(s, rpc.DrainStatus, func(l *Leader, _ context.Context, node *structs.Named) (view.DrainStatus, error) {
		return l.FSM.State().DrainStatus(node.Name)
	})
}

func (s *Server) preview(ctx context.Context, req *rpc.Request[wire.Submission]) (previews []view.Preview, _ rpc.Meta, err error) {
	err = s.asLeader(ctx, func(ctx context.Context, _ *Leader) (err error) {
		if err := s.prepareSubmission(ctx, req.Caller, req.Body); err != nil {
			return err
		}
		previews, err = s.FSM.State().Preview(req.Body, structs.Now())
		return err
	})
	return previews, rpc.Meta{}, err
}
