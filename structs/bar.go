package structs

// KeepBars is how long a bar outlasts its last renewal, once its node is not in the cluster.
const KeepBars = 72 * Hour

// Bar keeps work from a node whose machine is being destroyed. It goes by name, so it also
// holds for an agent that has yet to join, or that leaves and joins again.
type Bar struct {
	Node string `codec:"node"`
	// At is when it was last asked for.
	At Time `codec:"at"`
	RaftIndex
}
