package view

import (
	"github.com/muster-cluster/muster/structs"
)

// Definition is an application's Spec as it stands, with its defaults filled in.
type Definition struct {
	Spec      structs.Spec
	User      string
	SpecIndex uint64
}
