package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// Move is a step of a fleet's own that changes neither what is placed nor what is removed.
// Exactly one of the fields after Generation is set.
type Move struct {
	Application string `codec:"application"`
	Generation  int    `codec:"generation"`

	Resize  *Size            `codec:"resize,omitempty"`
	Headway *structs.Headway `codec:"headway,omitempty"`
	// Recover forgets the crashes of a fleet that has since run well.
	Recover bool `codec:"recover,omitempty" since:"2"`
	// Finish ends the rollout, and Abandon rolls it back.
	Finish  bool `codec:"finish,omitempty"`
	Abandon bool `codec:"abandon,omitempty"`
}

// Size is the count that a fleet's buffer gives.
type Size struct {
	Count int `codec:"count"`
	// SurplusSince is set while the count is more than the buffer needs.
	SurplusSince structs.Time `codec:"surplus_since,omitempty"`
}
