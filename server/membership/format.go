package membership

import (
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

// raiseFormat moves the cluster to the newest format that all of its servers know, failed ones included.
func (l *Leader) raiseFormat() error {
	state, format := l.FSM.State(), fsm.FormatVersion
	if state.Format() == format {
		return nil
	}
	servers := state.Servers()
	for _, m := range servers {
		format = min(format, m.Server.Format)
	}
	for _, peer := range l.Peers() {
		if !slices.ContainsFunc(servers, func(m *structs.Member) bool { return m.ID == peer.ID }) {
			return nil // its build is unknown
		}
	}
	if format <= state.Format() {
		return nil
	}
	_, err := consensus.Decide(l.Ctx, l.Term, fsm.Establish, &structs.Cluster{Format: format})
	return err
}
