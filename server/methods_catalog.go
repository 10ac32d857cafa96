package server

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

func (s *Server) bindCatalog() {
	serveWrite(s, rpc.Register, fsm.Register)
	serveWrite(s, rpc.Deregister, fsm.Deregister)
	serveRead(s, rpc.Nodes, (*fsm.State).Nodes, always[structs.NodeFilter](fsm.AllNodes))
	serveRead(s, rpc.NodeServices, (*fsm.State).NodeServices, byName(fsm.NodeTopic))
	serveRead(s, rpc.Services, (*fsm.State).ServiceTags, always[structs.NodeFilter](fsm.AllServices))
	serveRead(s, rpc.Addresses, whole((*fsm.State).ServiceAddresses), always[structs.None](fsm.AllServices))
	serveRead(s, rpc.Instances, (*fsm.State).Instances, fsm.InstancesTopic)
	serveRead(s, rpc.AllInstances, (*fsm.State).AllInstances, always[structs.NodeFilter](fsm.AllServices))
	serveRead(s, rpc.Checks, (*fsm.State).Checks, fsm.ChecksTopic)
}
