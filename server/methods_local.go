package server

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
)

func (s *Server) bindLocal() {
	serveRead(s, rpc.AgentEntries, (*fsm.State).AgentEntries, byName(fsm.NodeTopic))
	serveWrite(s, rpc.SyncNode, fsm.SyncNode)
}
