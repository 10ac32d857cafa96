package server

import (
	"context"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// raiseFormat moves the cluster to the newest format that all of its servers know, failed ones included.
func (l *leadership) raiseFormat() error {
	state, format := l.fsm.State(), fsm.FormatVersion
	if state.Format() == format {
		return nil
	}
	servers := slices.DeleteFunc(state.Members(), func(m *structs.Member) bool { return m.Server == nil })
	for _, m := range servers {
		format = min(format, m.Server.Format)
	}
	for _, peer := range l.peers() {
		if !slices.ContainsFunc(servers, func(m *structs.Member) bool { return m.ID == string(peer.ID) }) {
			return nil // its build is unknown
		}
	}
	if format <= state.Format() {
		return nil
	}
	_, err := decide(l.ctx, l, fsm.Establish, &structs.Cluster{Format: format})
	return err
}

// fitReportToFormat leaves out what cannot yet be stored. The node reports it again once the format has risen.
func (s *Server) fitReportToFormat(_ context.Context, _ *rpc.Caller, r *wire.Report) error {
	if s.fsm.State().Format() < structs.Format2 {
		*r = r.InFirstFormat()
	}
	return nil
}
