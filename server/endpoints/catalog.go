package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindCatalog() {
	servePreparedWrite(s, rpc.Register, fsm.Register, func(_ context.Context, _ *rpc.Caller, r *wire.Registration) error {
		state := s.FSM.State()
		if err := admitRegistration(state, r); err != nil || r.Service == nil || state.Service(r.Node.Node, r.Service.ID) != nil {
			return err
		}
		if warning := structs.ServiceNameWarning(r.Service.Service); warning != "" {
			s.Log.Warn(warning, "node", r.Node.Node)
		}
		return nil
	})
	servePreparedWrite(s, rpc.Deregister, fsm.Deregister, func(_ context.Context, _ *rpc.Caller, d *wire.Deregistration) error {
		return admitDeregistration(s.FSM.State(), d)
	})
	serveRead(s, rpc.Nodes, (*fsm.State).Nodes, always[wire.NodeFilter](fsm.AllNodes))
	serveRead(s, rpc.NodeServices, (*fsm.State).NodeServices, byName(fsm.NodeTopic))
	serveRead(s, rpc.Services, (*fsm.State).ServiceTags, always[wire.NodeFilter](fsm.AllServices))
	serveRead(s, rpc.Addresses, whole((*fsm.State).ServiceAddresses), always[structs.None](fsm.AllServices))
	serveRead(s, rpc.Instances, (*fsm.State).Instances, fsm.InstancesTopic)
	serveRead(s, rpc.AllInstances, (*fsm.State).AllInstances, always[wire.NodeFilter](fsm.AllServices))
	serveRead(s, rpc.Checks, (*fsm.State).Checks, fsm.ChecksTopic)
}

func (s *Server) bindLocal() {
	serveRead(s, rpc.AgentEntries, (*fsm.State).AgentEntries, byName(fsm.NodeTopic))
	serveWrite(s, rpc.SyncNode, fsm.SyncNode)
}
