package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// Visit is a master's call to a node.
type Visit struct {
	Node    string
	Attempt structs.AttemptID
}
