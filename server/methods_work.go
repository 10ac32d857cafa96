package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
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
