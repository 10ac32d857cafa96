package fsm

import (
	"github.com/muster-cluster/muster/structs"
)

func init() { moves = append(moves, weightedMove{2, (*generator).enrolmentChange}) }

func (g *generator) enrolmentChange() proposal {
	node := pick(g, someNodes...)
	switch g.IntN(6) {
	case 0:
		return propose(RemoveNode, structs.NodeRemoval{Node: pick(g, node, "nobody"), FreeName: !g.oneIn(10)})
	case 1:
		return propose(Depart, structs.Named{Name: node})
	}
	member := structs.Member{Name: node, Server: pick(g, nil, &structs.ServerInfo{})}
	return propose(Enrol, structs.Enrolment{Member: member, Key: g.someID()})
}
