package wire

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// TemplateSlots is how many templates both ends of a stream remember.
const TemplateSlots = 8

// Following is a node's request for its assignments.
type Following struct {
	Name string `codec:"name"`
	// Resume, if set, stands for a full report, from a node whose every report has been acknowledged.
	Resume *Resumption `codec:"resume,omitempty" since:"2"`
}

// Resumption says where a node's last stream ended. The leader refuses it unless it has been in touch with that run all along.
type Resumption struct {
	Run string `codec:"run"`
	Cursor
}

// Cursor is a place in the log, up to which a node has been told all that concerns it.
type Cursor struct {
	Epoch uint64 `codec:"epoch"`
	Index uint64 `codec:"index"`
}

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
	// Unchanged, in the list of a stream that resumes, names the containers that are as the node was last told.
	Unchanged []string `codec:"unchanged,omitempty" since:"2,optional"`
	// Cursor is where the node may resume once it has taken in this message. A cluster of format 1 gives none.
	Cursor *Cursor `codec:"cursor,omitempty" since:"2,optional"`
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
