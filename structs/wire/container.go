package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// ForcedGrace bounds the stop of a container that a person's force or deadline removes.
const ForcedGrace = structs.DefaultGrace

// ContainerQuery selects one application's containers, or all if it names none.
type ContainerQuery struct {
	Application string
}
