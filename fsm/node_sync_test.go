package fsm

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() { moves = append(moves, weightedMove{5, (*generator).nodeSync}) }

// nodeSync also aims at the entries of containers and of the leader, which the invariants protect.
func (g *generator) nodeSync() proposal {
	c := g.container()
	in := wire.NodeSync{Node: structs.Node{Node: cmp.Or(pick(g, c.Node, ""), pick(g, someNodes...)), Meta: pick(g, nil, map[string]string{"rack": "1"})}}
	if member := g.state.Member(in.Node.Node); member != nil && !g.oneIn(10) {
		in.Node.ID = member.ID
	}
	serviceID := func() string { return pick(g, "s1", "s2", structs.ServerService, c.ID) }
	checkID := func() string { return pick(g, "c1", "c2", structs.SerfCheckID, "container:"+c.ID+":up") }
	for range g.IntN(3) {
		in.Services = append(in.Services, &structs.NodeService{
			ID: serviceID(), Service: pick(g, someServices...), Tags: pick(g, nil, []string{"t"}), EnableTagOverride: g.oneIn(2),
		})
		in.Checks = append(in.Checks, &structs.HealthCheck{CheckID: checkID(), ServiceID: pick(g, "", serviceID()), Status: pick(g, structs.Passing, structs.Critical)})
	}
	if g.oneIn(2) {
		in.DropServices, in.DropChecks = []string{serviceID()}, []string{checkID()}
	}
	return propose(SyncNode, in)
}
