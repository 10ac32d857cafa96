package gossip

import (
	"time"

	"github.com/hashicorp/serf/coordinate"
)

// Distance estimates the round trip between two members. It reports false until this agent has probed both.
func (p *Pool) Distance(from, to string) (time.Duration, bool) {
	a, b := p.coordinateOf(from), p.coordinateOf(to)
	if a == nil || b == nil || !a.IsCompatibleWith(b) {
		return 0, false
	}
	return a.DistanceTo(b), true
}

func (p *Pool) coordinateOf(member string) *coordinate.Coordinate {
	known, _ := p.serf.GetCachedCoordinate(member) // absent is nil
	return known
}

// Coordinate returns this agent's place in the network, or nil if it keeps none.
func (p *Pool) Coordinate() *coordinate.Coordinate {
	own, _ := p.serf.GetCoordinate() // absent is nil
	return own
}
