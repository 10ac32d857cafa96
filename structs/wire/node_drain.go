package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// Draining begins a node's drain, changes its deadline, or cancels it.
type Draining struct {
	Node string `codec:"node"`
	// Deadline counts from now. Nil is none.
	Deadline *structs.Duration `codec:"deadline,omitempty"`
	Cancel   bool              `codec:"cancel,omitempty"`
}

// Normalize checks the request.
func (d *Draining) Normalize() error {
	if d.Deadline == nil {
		return nil
	}
	return structs.ValidateDuration(structs.Field{"deadline"}, *d.Deadline, 0)
}
