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
}

// Visit is a master's call to a node.
type Visit struct {
	Node    string
	Attempt structs.AttemptID
}
