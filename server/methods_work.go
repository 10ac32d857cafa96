package server

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

func (s *Server) bindWork() {
	servePreparedWrite(s, rpc.Submit, fsm.Submit, s.prepareSubmission)
	serveWrite(s, rpc.Scale, fsm.Scale)
	serveWrite(s, rpc.Stop, fsm.Stop)
	serveRead(s, rpc.Application, (*fsm.State).Status, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Applications, whole((*fsm.State).Statuses), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.Containers, (*fsm.State).Containers, fsm.ContainersTopic)
	serveRead(s, rpc.Workers, whole((*fsm.State).Workers), always[structs.None](fsm.AllWorkers))
}
