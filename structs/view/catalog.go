package view

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// CheckServiceNode is an instance with its node and the checks of both.
type CheckServiceNode struct {
	Node    *structs.Node
	Service *structs.NodeService
	Checks  []*structs.HealthCheck
}

// Health returns the worst status among the checks.
func (c CheckServiceNode) Health() structs.Health {
	worst := structs.Passing
	for _, check := range c.Checks {
		switch check.Status {
		case structs.Critical:
			return structs.Critical
		case structs.Warning:
			worst = structs.Warning
		case structs.Passing:
		}
	}
	return worst
}

// Address returns where the instance is reached: its own address, or its node's.
func (c CheckServiceNode) Address() string { return cmp.Or(c.Service.Address, c.Node.Address) }

// NodeServices is a node with all that is registered on it.
type NodeServices struct {
	Node     *structs.Node // nil if there is no such node
	Services []*structs.NodeService
	Checks   []*structs.HealthCheck
}
