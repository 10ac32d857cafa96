package structs

// Cluster is the one record that describes the cluster itself.
type Cluster struct {
	ID string `codec:"id"`
	// Format gates what may be written to the log. It only rises.
	Format    int  `codec:"format"`
	CreatedAt Time `codec:"created_at"`
	// The last restore of a snapshot: when, from which upload, and at which index.
	RestoredAt    Time   `codec:"restored_at,omitempty"`
	RestoredFrom  string `codec:"restored_from,omitempty"`
	RestoredIndex uint64 `codec:"restored_index,omitempty"`
	// IndexOffset is added to the log's indexes, so that they stay above those of any restored record.
	IndexOffset uint64 `codec:"index_offset,omitempty"`
	// HandedOverAt is when a leader last gave way because the nodes could not reach it.
	HandedOverAt Time `codec:"handed_over_at,omitempty" since:"2"`
	RaftIndex
}

// CallID names one write, so that the state machine applies it at most once
// however often it is retried.
type CallID struct {
	// Caller is random for each run of an agent, and Sequence counts its writes.
	Caller   string `codec:"caller"`
	Sequence uint64 `codec:"seq"`
	// Floor is the lowest Sequence for which the caller still waits.
	Floor uint64 `codec:"floor"`
}

// Peer is a server in the Raft configuration.
type Peer struct {
	ID      string
	Address string
	Voter   bool
}
