package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// NodeRemoval puts a node out of the cluster for good.
type NodeRemoval struct {
	Node string `codec:"node"`
	// FreeName lets a node with another key take the name.
	FreeName bool `codec:"free_name,omitempty"`
}

// Normalize checks the removal.
func (r *NodeRemoval) Normalize() error { return structs.ValidateName("node", r.Node) }
