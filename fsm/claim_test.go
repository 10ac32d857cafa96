package fsm

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{8, (*generator).claimRound}, weightedMove{8, (*generator).keepersReport}, weightedMove{2, (*generator).release})
	invariants = append(invariants, keysFollowClaims)
}

func (g *generator) claimRound() proposal {
	var round wire.ClaimRound
	for i := range g.IntN(4) {
		c := g.container()
		if offer := c.Claim.Pending(); offer != nil && g.oneIn(2) {
			round.Withdrawals = append(round.Withdrawals, offer.ClaimID)
		}
		round.Offers = append(round.Offers, structs.ClaimOffer{Container: c.ID, Key: pick(g, someKeys...), GameOffer: structs.GameOffer{
			ClaimID: fmt.Sprintf("%s.%d-%d", c.ID, g.serial, i), Selector: structs.GameSelector{Allocated: g.oneIn(3)},
			Patch: structs.GamePatch{Labels: pick(g, nil, map[string]string{"match": "1"})},
		}})
	}
	return propose(ApplyClaims, round)
}

func (g *generator) release() proposal {
	id := "none"
	if c := g.container(); c.Claim != nil {
		id = c.Claim.ID
	}
	return propose(Release, structs.Named{Name: id})
}

// keepersReport is that of a node whose keeper has carried out its orders.
func (g *generator) keepersReport() proposal {
	r := wire.Report{Node: g.container().Node, Run: "run", Sequence: uint64(g.serial)}
	for _, c := range g.state.liveOn(r.Node) {
		if c.Claim == nil {
			continue
		}
		var answer structs.Answer
		if c.Process.GameStatus != nil {
			answer = c.Process.GameStatus.Answer
		}
		first := c.GameServer()
		first.Stop = nil
		next, _ := first.Updated(1, func(server *structs.GameServer, now structs.Time) error {
			if answer = server.Obey(c.Orders(), answer, now); g.oneIn(4) {
				server.Shutdown(now)
			}
			return nil
		})
		item := wire.ContainerReport{ID: c.ID, Process: c.Process}
		item.Process.GameStatus = next.Status(answer)
		r.Containers = append(r.Containers, item)
	}
	return propose(ApplyReport, r)
}

func keysFollowClaims(_, s *State) error {
	for k := range claimKeys.scan(s, "") {
		if c := s.Container(k.Container); c == nil || !slices.Contains(c.Claim.Standing(), k.Key) {
			return fmt.Errorf("key %q leads to %s, which does not have it", k.Key, k.Container)
		}
	}
	for c := range containers.scan(s, "") {
		for _, key := range c.Claim.Standing() {
			if s.ContainerByKey(key) != c {
				return fmt.Errorf("%s has key %q, which leads elsewhere", c.ID, key)
			}
		}
	}
	return nil
}
