package view

import (
	"github.com/muster-cluster/muster/structs"
)

// Result is how the indexes from First to Last of a job stand. They all stand alike.
type Result struct {
	First, Last int
	// State is pending, running, succeeded or failed.
	State State
	// Failures counts the failed runs of each, and Exit is that of the latest.
	Failures int
	Exit     *structs.Exit `json:",omitempty"`
}
