package view

import "github.com/muster-cluster/muster/structs"

// VolumeStatus is one volume of one index.
type VolumeStatus struct {
	Application string `codec:"application"`
	Index       int    `codec:"index"`
	Name        string `codec:"name"`
	Queue       string `codec:"queue"`
	Node        string `codec:"node"`
	// Size is its reservation and limit, or 0. Used is by its node's last report.
	Size structs.Bytes `codec:"size,omitempty" json:"SizeBytes"`
	Used structs.Bytes `codec:"used,omitempty" json:"UsedBytes"`
	// Container is the one that has it now, if any does.
	Container string `codec:"container,omitempty" json:",omitempty"`
	// Trouble says why no container can have it.
	Trouble string `codec:"trouble,omitempty" json:",omitempty"`
	// Moving says how far a move has come, or why one that is due has not begun.
	Moving string `codec:"moving,omitempty" json:",omitempty"`
	// MoveFailure says why its latest move was given up.
	MoveFailure string `codec:"move_failure,omitempty" json:",omitempty"`
}
