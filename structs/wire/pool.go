package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// MaxPoolMachines bounds the machines that one plan names, and that it asks for.
const MaxPoolMachines = 1000

// PoolQuery asks how many machines a pool lacks, or which it can do without.
type PoolQuery struct {
	// Pool is the metadata that its nodes have.
	Pool map[string]string
	// Queues, with those below them, have the work that machines are kept for. Other work only fills idle room. Empty is all.
	Queues []string `json:",omitempty"`
	// Headroom is the room to keep free: so many machines' worth, or a share of the pool.
	Headroom structs.Amount `json:",omitempty"`
	// Size is what an earlier plan said of a machine, for when the pool has none to go by.
	Size structs.Quantity `json:",omitzero"`
	// Watch names machines to describe even if they are not in the pool.
	Watch []string `json:",omitempty"`
}

// Normalize checks the query.
func (q *PoolQuery) Normalize() error {
	switch {
	case len(q.Pool) == 0:
		return structs.Errorf(structs.Invalid, `give the metadata that the pool's nodes have, as in {"Pool": {"pool": "games"}}`)
	case len(q.Watch) > MaxPoolMachines || len(q.Queues) > structs.MaxQueues:
		return structs.Errorf(structs.Invalid, "a plan takes at most %d machines to watch, and %d queues", MaxPoolMachines, structs.MaxQueues)
	}
	return cmp.Or(structs.ValidateMeta("the pool's", q.Pool), q.Headroom.ValidateSpare(structs.FieldPath{"headroom"}))
}
