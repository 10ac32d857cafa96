package server

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
)

func (s *Server) bindKV() {
	serveWrite(s, rpc.KVApply, fsm.ApplyKV)
	serveRead(s, rpc.KVRead, (*fsm.State).KV, fsm.KVTopic)
}
