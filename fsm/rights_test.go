package fsm

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() { moves = append(moves, weightedMove{6, (*generator).rightsChange}) }

func (g *generator) someID() string {
	return fmt.Sprintf("00000000-0000-0000-0000-00000000000%d", 1+g.IntN(5))
}

func (g *generator) links() []structs.Link {
	return pick(g, nil, nil, []structs.Link{{ID: g.someID()}}, []structs.Link{{Name: pick(g, "a", "B")}})
}

func (g *generator) rightsChange() proposal {
	name, create := pick(g, "a", "A", "b"), !g.oneIn(3)
	expect := pick(g, nil, nil, new(uint64(g.IntN(2))))
	switch g.IntN(9) {
	case 0:
		return propose(DeletePolicy, structs.Link{ID: g.someID()})
	case 1:
		return propose(DeleteRole, structs.Link{Name: name})
	case 2:
		return propose(DeleteToken, structs.Named{Name: g.someID()})
	case 3, 4:
		return propose(SavePolicy, wire.Saving[structs.Policy]{Create: create, Expect: expect, Record: structs.Policy{ID: g.someID(), Name: name}})
	case 5, 6:
		role := structs.Role{ID: g.someID(), Name: name, Links: structs.Links{Policies: g.links()}}
		return propose(SaveRole, wire.Saving[structs.Role]{Create: create, Expect: expect, Record: role})
	}
	return propose(SaveToken, wire.Saving[structs.Token]{Create: create, Expect: expect, Record: structs.Token{
		AccessorID: g.someID(), SecretID: fmt.Sprintf("10000000-0000-0000-0000-%012d", g.IntN(8)),
		Roles: g.links(), ExpirationTTL: pick(g, 0, structs.Second),
	}})
}
