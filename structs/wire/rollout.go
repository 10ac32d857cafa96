package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// Steer is an order of a person about an application's revisions.
type Steer string

// The orders.
const (
	// SteerRestart replaces a fleet's containers, or runs a job again.
	SteerRestart  Steer = "restart"
	SteerRollback Steer = "rollback"
	SteerPromote  Steer = "promote"
	SteerPause    Steer = "pause"
	SteerResume   Steer = "resume"
)

// Steering gives an application one such order.
type Steering struct {
	Name  string `codec:"name"`
	Steer Steer  `codec:"steer"`
	// Revision is where a rollback goes. Zero is the last one that worked.
	Revision int `codec:"revision,omitempty"`
	// Expect, unless 0, must be the current revision.
	Expect int `codec:"expect,omitempty" since:"2"`
}

// Steered says what came of an order about a rollout.
type Steered struct {
	Kind structs.Kind `codec:"kind"`
	// Revision is now the current one.
	Revision int    `codec:"revision"`
	Message  string `codec:"message"`
}
