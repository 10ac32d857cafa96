package structs

import (
	"fmt"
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

// Draining begins a node's drain, changes its deadline, or cancels it.
type Draining struct {
	Node string `codec:"node"`
	// Deadline counts from now. Nil is none.
	Deadline *Duration `codec:"deadline,omitempty"`
	Cancel   bool      `codec:"cancel,omitempty"`
}

// Normalize checks the request.
func (d *Draining) Normalize() error {
	if d.Deadline == nil {
		return nil
	}
	return validateDuration(field{"deadline"}, *d.Deadline, 0)
}

// DrainStatus says what a node's drain still waits for.
type DrainStatus struct {
	Node string
	// Drain is nil if the node is not being drained.
	Drain *NodeDrain
	Left  []Straggler
}

// Straggler is a container on a node that is being drained.
type Straggler struct {
	Container, Application string
	// Why reads after "waiting for".
	Why       string
	CreatedAt Time
	// HeldSince is 0 unless it is held.
	HeldSince Time
}

// StragglerOf says why a container has not left. Its application's status is nil if that is gone.
func StragglerOf(c *Container, app *ApplicationStatus) Straggler {
	return Straggler{Container: c.ID, Application: c.Application, HeldSince: c.HeldSince, Why: whyLeft(c, app), CreatedAt: c.CreatedAt}
}

func whyLeft(c *Container, app *ApplicationStatus) string {
	switch {
	case c.SilentSince != 0:
		return fmt.Sprintf("its node, which is silent; `muster force-leave %s` gives up on it", c.Node)
	case c.Stop != nil:
		return "it to stop"
	case c.Drain != nil || app == nil:
		return c.awaited()
	case app.EveryNode:
		return "the others to go, since it runs on every node"
	case app.Kind != Fleet:
		return "it to finish"
	case c.Writes.Exclusive():
		return fmt.Sprintf("`muster stop %s` or a deadline, since its data is in %s and it can run nowhere else", app.Name, c.Writes.ExclusivePath())
	case app.Waiting != "":
		return "its replacement (" + app.Waiting + ")"
	case app.Unready != "":
		return "its replacement (" + app.Unready + ")"
	}
	return "its replacement to be ready"
}

// awaited says what would let a held container go.
func (c *Container) awaited() string {
	if i := slices.IndexFunc(c.DeletableGates, func(gate string) bool { return !c.Condition(gate).True }); c.Claim == nil && i >= 0 {
		return "its gate " + c.DeletableGates[i] + " to open"
	}
	return "its claim to end"
}
