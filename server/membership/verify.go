package membership

import (
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// verifiedMembers returns as much of gossip as can be trusted on a keyed cluster, where any
// node can say anything there of any other. Who a member is comes from its enrolment,
// and gossip tells only whether it is up. It has left only if it said so itself.
func verifiedMembers(state *fsm.State, peers []structs.Peer, gossiped []structs.Member) []structs.Member {
	var members []structs.Member
	for _, heard := range gossiped {
		e, recorded := state.Enrolment(heard.Name), state.Member(heard.Name)
		var m structs.Member
		switch {
		case e.Removed():
			continue
		case e != nil:
			m = e.Member
		case recorded != nil:
			m = *recorded
		case heard.Server != nil && slices.ContainsFunc(peers, func(p structs.Peer) bool { return p.ID == heard.ID }):
			m = heard // it formed the cluster, before it could enrol
		default:
			continue
		}
		namesake := heard.Status == structs.MemberAlive && heard.ID != m.ID
		rumoured := heard.Status == structs.MemberGone && recorded != nil && (e == nil || !e.Leaving)
		if m.Status = heard.Status; namesake || rumoured {
			m.Status = structs.MemberFailed
		}
		members = append(members, m)
	}
	return members
}
