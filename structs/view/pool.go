package view

import "github.com/muster-cluster/muster/structs"

// PoolPlan says how a pool of machines stands against its work.
type PoolPlan struct {
	// Machines has the pool's nodes, and those that were to be watched.
	Machines []Machine
	// Size is what a new machine is taken to offer. It is zero if none has been seen.
	Size structs.Quantity
	// Lacks is how many more machines the pool needs, and Why says for what.
	Lacks int
	Why   string `json:",omitempty"`
	// Spare is the emptiest node whose work the others could take, with the headroom kept.
	Spare string `json:",omitempty"`
}

// Machine is a node as a PoolPlan sees it.
type Machine struct {
	Node string
	// Joined is set if it is among the nodes that take work, and InService if it is in the pool and takes some now.
	Joined, InPool, InService bool
	Draining, Silent          bool
	// Barred is set if it can be given no work, even if it joins or joins again.
	Barred bool
	// Empty is set if it has no container, and no data of any application.
	Empty bool
}
