package view

import (
	"github.com/muster-cluster/muster/structs"
)

// PastRevision is a line in the list of an application's revisions.
type PastRevision struct {
	Number    int
	Cause     string
	Failed    bool
	Rejected  bool
	CreatedAt structs.Time
	// Live counts its containers that have not ended.
	Live int
}
