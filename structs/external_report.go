package structs

import (
	"strings"
)

// The exit statuses that no process gives. The numbers are YARN's.
const (
	ExitNotEnded = -1000
	// ExitAborted is for a container that was released, never started, or lost with its node.
	ExitAborted         = -100
	ExitPreempted       = -102
	ExitOverMemory      = -104
	ExitStoppedByMaster = -105
	ExitStoppedByLeader = -106
)

func (c *Container) DrainedStatus() int {
	switch {
	case c.Grant.Ending != 0:
		return c.Grant.Ending
	case c.Drain.Outcome == PhasePreempted:
		return ExitPreempted
	case !c.Grant.Launched || c.SilentSince != 0:
		return ExitAborted
	}
	return ExitStoppedByLeader
}

// DefaultRack is the rack of a node whose metadata has no "rack".
const DefaultRack = "/default-rack"

// Rack returns the worker's rack, which starts with a slash.
func (w *Worker) Rack() string {
	if rack := w.Meta["rack"]; rack != "" {
		return "/" + strings.TrimPrefix(rack, "/")
	}
	return DefaultRack
}

// Trouble says why the worker takes no work at all now, or returns Fits.
func (w *Worker) Trouble() Refusal { return w.Unsuited(Need{}) }
