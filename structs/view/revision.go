package view

import (
	"github.com/muster-cluster/muster/structs"
)

// PastRevision is one version of what an application's containers are made from.
type PastRevision struct {
	Number int
	// Cause says what made it. Failed is set if it failed its probation, or its rollout missed its deadline or was overtaken.
	Cause  string
	Failed bool
	// Rejected is set if a person has rolled back from it.
	Rejected  bool
	CreatedAt structs.Time
	// Live counts its containers that have not ended.
	Live int
}
