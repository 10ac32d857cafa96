package view

import (
	"github.com/muster-cluster/muster/structs"
)

// NodeServices is a node with all that is registered on it.
type NodeServices struct {
	Node     *structs.Node // nil if there is no such node
	Services []*structs.NodeService
	Checks   []*structs.HealthCheck
}
