package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindKV() {
	serveWrite(s, rpc.KVApply, fsm.ApplyKV)
	serveSummary(s, rpc.KVRead, (*fsm.State).ListKV, fsm.KVTopic)

	serveRead(s, rpc.ReadTxn, (*fsm.State).ReadTxn, always[wire.Txn](fsm.Unwatched))
	rpc.ApplyTxn.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.Txn]) (wire.TxnOutcome, rpc.Meta, error) {
		if refused := admitTxn(s.FSM.State(), req.Body); len(refused) > 0 {
			return wire.TxnOutcome{Errors: refused}, rpc.Meta{}, nil
		}
		outcome, err := consensus.Propose(ctx, s.Node, fsm.ApplyTxn, fsm.Header{Call: req.Call}, req.Body)
		return rpc.VisibleOutcome(req.Caller, outcome), rpc.Meta{}, err
	})
}
