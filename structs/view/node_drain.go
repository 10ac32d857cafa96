package view

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// DrainStatus says what a node's drain still waits for.
type DrainStatus struct {
	Node string
	// Drain is nil if the node is not being drained.
	Drain *structs.NodeDrain
	Left  []Straggler
}

// Straggler is a container on a node that is being drained.
type Straggler struct {
	Container, Application string
	// Why reads after "waiting for".
	Why       string
	CreatedAt structs.Time
	// HeldSince is zero unless it is held.
	HeldSince structs.Time
}

// StragglerOf says why a container has not left. Its application's status is nil if that is gone.
func StragglerOf(c *structs.Container, app *ApplicationStatus) Straggler {
	return Straggler{Container: c.ID, Application: c.Application, HeldSince: c.HeldSince, Why: whyLeft(c, app), CreatedAt: c.CreatedAt}
}

func whyLeft(c *structs.Container, app *ApplicationStatus) string {
	switch {
	case c.SilentSince != 0:
		return fmt.Sprintf("its node, which is silent; `muster force-leave %s` gives up on it", c.Node)
	case c.Stop != nil:
		return "it to stop"
	case c.Drain != nil || app == nil:
		return c.ReleaseCondition()
	case app.EveryNode:
		return "the others to go, since it runs on every node"
	case app.Kind != structs.Fleet:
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
