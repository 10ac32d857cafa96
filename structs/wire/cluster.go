package wire

import "github.com/muster-cluster/muster/structs"

// ServerStatus is one server's own view of Raft.
type ServerStatus struct {
	// ClusterID is empty until the server has applied a leader's first entry.
	ClusterID string
	// Leader is the address of the leader, or "" if none is known.
	Leader string
	Peers  []structs.Peer
	// Seen lists the IDs of the live servers that gossip has shown it.
	Seen        []string
	Term        uint64
	LastIndex   uint64
	LastContact structs.Duration // negative if never
	// Silence is the time since a leader's last heartbeat arrived, even if the server was too busy to take note, or 0 if none has.
	Silence structs.Duration `codec:"silence,omitempty" since:"2,optional"`
	// SteadyTime is the cluster's time less its steps, or 0 if the server has not learned it.
	SteadyTime structs.Time `codec:"steady_time,omitempty" since:"2,optional"`
}

// AttemptOnNode names an attempt whose master is calling a node.
type AttemptOnNode struct {
	Node    string
	Attempt structs.AttemptID
}

// Limits of a backup that is restored.
const (
	MaxBackupPieceBytes = 1 << 20
	MaxBackupBytes      = 2 << 30
)

// BackupPiece is part of a backup, on its way from or to the leader.
type BackupPiece struct {
	// Upload names the restore that the piece is for.
	Upload string `codec:"upload,omitempty"`
	Offset int64  `codec:"offset,omitempty"`
	Data   []byte `codec:"data,omitempty"`
	// Index is that of the state that is being saved.
	Index uint64 `codec:"index,omitempty"`
}

// Normalize checks a piece that is uploaded.
func (p *BackupPiece) Normalize() error {
	if len(p.Data) > MaxBackupPieceBytes || p.Offset+int64(len(p.Data)) > MaxBackupBytes {
		return structs.Errorf(structs.TooLarge, "the snapshot is larger than the limit of %s", structs.Bytes(MaxBackupBytes))
	}
	return structs.ValidateName("upload", p.Upload)
}

// Restoring swaps the state for an upload.
type Restoring struct {
	Upload string `codec:"name"`
	// Revive brings back the tokens and sessions that have ended since this cluster took the snapshot.
	Revive bool `codec:"revive,omitempty" since:"2"`
}

// Restored lists what a restore has left out, since it had ended. Unlisted counts what the lists have no room for.
type Restored struct {
	Tokens   []LeftOut `codec:"tokens,omitempty" since:"2"`
	Sessions []LeftOut `codec:"sessions,omitempty" since:"2"`
	// Unlisted counts those for which the lists have no room.
	//
	// Each holds MaxLeftOut.
	Unlisted int `codec:"unlisted,omitempty" since:"2"`
}

// MaxLeftOut bounds each list of a Restored.
const MaxLeftOut = 256

// LeftOut is a token, by its accessor and description, or a session, by its ID and name.
type LeftOut struct {
	ID   string `codec:"id"`
	Name string `codec:"name,omitempty"`
}
