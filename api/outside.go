package api

import "github.com/muster-cluster/muster/structs"

// OutsideState is what only an application with a master of its own has.
type OutsideState struct {
	// Title is the submitter's name for it, and Type says what kind of program it is.
	Title string
	Type  string   `json:",omitempty"`
	Tags  []string `json:",omitempty"`
	// Unmanaged is set if the submitter runs the master.
	Unmanaged bool `json:",omitempty"`
	// Failures counts the attempts that failed by their own fault.
	Failures, MaxAttempts int
	Registered            bool
	TrackingURL           string `json:",omitempty"`
	// Progress runs from 0 to 1.
	Progress    float32
	Diagnostics string `json:",omitempty"`
	// Verdict is what its master said when it finished.
	Verdict string `json:",omitempty"`
}

// The exit statuses of a master's containers that no process gives.
const (
	// ExitAborted is for a container that was released, never started, or lost with its node.
	ExitAborted         = structs.ExitAborted
	ExitPreempted       = structs.ExitPreempted
	ExitOverMemory      = structs.ExitOverMemory
	ExitStoppedByMaster = structs.ExitStoppedByMaster
	ExitStoppedByLeader = structs.ExitStoppedByLeader
)
