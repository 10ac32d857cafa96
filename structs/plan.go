package structs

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
