package wire

import "github.com/muster-cluster/muster/structs"

// MeterQuery asks a node what its running containers have used: those of one application, or all if it names none.
type MeterQuery struct {
	Application string `codec:"application,omitempty"`
	// Peak asks for PeakMemory too.
	Peak bool `codec:"peak,omitempty" since:"2"`
}

// Meter is a reading of one container, with its tasks. It takes two readings to tell a rate.
type Meter struct {
	Container string `codec:"id"`
	// CPUTime is the total over Age, which is the time since it started by the node's clock.
	CPUTime structs.Duration `codec:"cpu"`
	Age     structs.Duration `codec:"age"`
	Memory  structs.Bytes    `codec:"memory"`
	// PeakMemory counts cached files too.
	PeakMemory structs.Bytes `codec:"peak_memory,omitempty" since:"2"`
}
