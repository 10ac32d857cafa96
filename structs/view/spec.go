package view

import (
	"github.com/muster-cluster/muster/structs"
)

// Definition is an application's Spec as it stands, with its defaults filled in. A count
// that was left out stays so; one that was given follows Scale. The template follows a rollback.
type Definition struct {
	Spec structs.Spec
	// User owns the application.
	User      string
	SpecIndex uint64
}
