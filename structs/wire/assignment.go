package wire

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// TemplateSlots is how many templates both ends of a stream remember.
const TemplateSlots = 8

// Assignments is one message on a node's stream. The first ones list every container
// that the leader has on the node; later ones carry changes.
type Assignments struct {
	// Format is the cluster's, and Features are those on record for the node. They come first, and when the format rises.
	Format   int
	Features []structs.Feature
	// Full marks the message that completes the list.
	Full       bool
	Containers []Assignment
	// Forgotten lists containers whose records are gone. Neither this nor absence
	// from a full list stops anything: it frees the files of what has ended.
	Forgotten []string
	Calls     []NodeCall
	Volumes   []VolumeOrder `codec:"volumes,omitempty" since:"2,optional"`
}

// Assignment is the desired state of one container.
type Assignment struct {
	Container *structs.Container
	// Template is set while the container is still to be started, or has checks that run commands. With a Slot, which counts from 1,
	// it is sent once and the node keeps it there.
	Template *structs.Template
	Slot     int
	// Login is what the template's ImageAuthKV holds now. Without it, the node uses what that held when it was applied.
	Login *structs.Login `codec:"login,omitempty" since:"2,optional"`
	// CoversVolumes is its revision's.
	CoversVolumes bool `codec:"covers_volumes,omitempty" since:"2,optional"`
	// GameVersion is that of the game on record. It is ahead of the node's if a keeper has taken over from an old file.
	GameVersion uint64
}

// NodeCall is a request that the leader relays to a node.
type NodeCall struct {
	ID   uint64
	Logs *LogQuery
	// Usage lists the containers to measure.
	Usage []string
	Exec  *ExecStep
	// Template comes with the step that starts a command, since a node keeps no environment.
	Template *structs.Template
	// VolumeDir comes with the steps of an export or an import.
	VolumeDir string      `codec:"volume_dir,omitempty" since:"2,optional"`
	Meters    *MeterQuery `codec:"meters,omitempty" since:"2,optional"`
}

// NodeAnswer is a node's reply to a NodeCall.
type NodeAnswer struct {
	Node   string
	ID     uint64
	Logs   LogChunk
	Usage  []view.Usage
	Exec   ExecReply
	Error  *structs.Error
	Meters []Meter `codec:"meters,omitempty" since:"2,optional"`
}
