package structs

import "fmt"

// FailoverGrace is how long a new leader waits for news before it blames anything for lateness.
const FailoverGrace = 30 * Second

// Clock is the time as a leader has it.
type Clock struct {
	Now Time
	// Since is when it took over. Nothing could be reported while there was no leader.
	Since  Time
	Outage Outage
}

// Due returns when a wait for news that began at start is over.
func (c Clock) Due(start Time, limit Duration) Time {
	return max(start.Add(limit), c.Since.Add(min(limit, FailoverGrace)))
}

const (
	// MaxOutage is how long a silent node gets the benefit of the doubt.
	MaxOutage = 10 * Minute
	// ComplaintInterval is how often a node that cannot reach the leader says so to another server.
	ComplaintInterval = 2 * Second
)

// Outage counts the workers, leaving out those that have been silent for more than MaxOutage.
type Outage struct {
	Silent, Workers int
	// EndedAt is when it last ceased to be Wide, or 0.
	EndedAt Time
}

// Wide reports whether so many nodes are silent that the network is likelier at fault than they are.
func (o Outage) Wide() bool { return o.Silent >= 2 && 3*o.Silent > o.Workers }

// LostAt returns when a container on a node that has been silent since then is replaced.
func (c Clock) LostAt(silentSince Time, lostAfter Duration) Time {
	spared := silentSince.Add(MaxOutage)
	if !c.Outage.Wide() { // the last nodes may be a little slower to return than the first
		spared = min(spared, c.Outage.EndedAt.Add(min(lostAfter, FailoverGrace)))
	}
	return max(c.Due(silentSince, lostAfter), spared)
}

// Explain says why a container on a silent node is not replaced yet.
func (o Outage) Explain(c *Container) string {
	return fmt.Sprintf("%d of %d nodes are silent, which points to the network, so their containers are not replaced for %s; "+
		"`muster force-leave %s` gives up on one that is dead", o.Silent, o.Workers, MaxOutage, c.Node)
}
