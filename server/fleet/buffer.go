package fleet

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// size returns the fleet's count. With a buffer it grows with each claim. A surplus is
// kept for a while, in case it is claimed, but what ends meanwhile is not replaced.
func (p *planning) size(active containers) int {
	fleet, buffer := p.fleet, p.fleet.Buffer
	if buffer == nil {
		return fleet.Count
	}
	claims := structs.CountClaims(p.live)
	if leaving := claims.Active - structs.CountClaims(active).Active; leaving > 0 { // this plan removes them
		claims = structs.Claims{Active: claims.Active - leaving, Draining: claims.Draining + leaving}
	}
	size := wire.Size{Count: buffer.Count(claims)}
	since := cmp.Or(fleet.SurplusSince, p.clock.Now)
	if have, shrinkAt := min(fleet.Count, len(active)), since.Add(*buffer.ShrinkAfter); have > size.Count && p.clock.Now < shrinkAt {
		size = wire.Size{Count: have, SurplusSince: since}
		p.Wake(shrinkAt)
	}
	if size != (wire.Size{Count: fleet.Count, SurplusSince: fleet.SurplusSince}) {
		p.move(wire.Move{Resize: &size})
	}
	return size.Count
}
