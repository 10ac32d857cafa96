package view

import (
	"github.com/muster-cluster/muster/structs"
)

// Usage is what a container is really using.
//
// Usage is what a container is really using. It is measured on demand, and never stored.
type Usage struct {
	Container, Node string
	// Used is zero unless Measured. Its CPU is the mean over a moment.
	Used      structs.Resources
	Processes int
	Measured  bool
	// Note says why it was not measured, or which of its limits do not hold.
	Note string `json:",omitempty"`
}
