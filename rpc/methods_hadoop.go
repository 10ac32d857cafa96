package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods that Hadoop's protocols need beyond those of any external application.
var (
	Sizes = LeaderCall[structs.None, structs.Sizes]{declare("Outside.Sizes", sizesWork)}
	// AttemptSecret lets a node check the login of a master that has a container on it, and make that master's calls.
	AttemptSecret = LeaderCall[wire.Visit, string]{
		declare("Node.AttemptSecret", nodeItself(func(v *wire.Visit) string { return v.Node })),
	}
)

func sizesWork(c *Caller, q *structs.None) error {
	if _, isMaster := c.Attempt(); isMaster {
		return nil
	}
	return viewsWork(c, q)
}
