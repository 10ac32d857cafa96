package structs

import (
	"slices"
)

// NodeDrain marks a worker that takes no new work and is being emptied. It stays until it is cancelled.
type NodeDrain struct {
	Since Time `codec:"since"`
	// Deadline, if set, is when all that is left is stopped, held or not.
	Deadline Time `codec:"deadline,omitempty"`
}

// DrainedReason is why a container is removed from a node that is being drained.
func DrainedReason(node string) string { return "node " + node + " is being drained" }

// awaited says what would let a held container go.
func (c *Container) Awaited() string {
	if i := slices.IndexFunc(c.DeletableGates, func(gate string) bool { return !c.Condition(gate).True }); c.Claim == nil && i >= 0 {
		return "its gate " + c.DeletableGates[i] + " to open"
	}
	return "its claim to end"
}
