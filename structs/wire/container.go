package wire

import "github.com/muster-cluster/muster/structs"

// ForcedGrace bounds the stop of a container that a person's force or deadline removes.
const ForcedGrace = structs.DefaultGrace

// ContainerQuery selects one application's containers, or all if it names none.
type ContainerQuery struct {
	Application string
}

// Limits of one read of a container's output.
const (
	MaxLogChunkBytes = 256 << 10
	MaxLogPieces     = 4096
	MaxLogWait       = 3 * structs.Second
)

// LogQuery reads a container's output from the given offsets. If there is none
// yet, it waits up to Wait.
type LogQuery struct {
	Container    string
	StdoutOffset int64
	StderrOffset int64
	Wait         structs.Duration
	// Since and Tail let the node pass over output from before a time, or before so many last lines. It may pass over less.
	Since structs.Time `codec:"since,omitempty" since:"2,optional"`
	Tail  int          `codec:"tail,omitempty" since:"2,optional"`
}

// Normalize checks the query.
func (q *LogQuery) Normalize() error {
	q.Wait = min(max(q.Wait, 0), MaxLogWait)
	if q.StdoutOffset < 0 || q.StderrOffset < 0 {
		return structs.Errorf(structs.Invalid, "log offsets %d and %d must not be negative", q.StdoutOffset, q.StderrOffset)
	}
	return structs.ValidateName("container ID", q.Container)
}

// LogChunk is a piece of a container's output.
type LogChunk struct {
	Stdout []byte
	Stderr []byte
	// StdoutSkipped and StderrSkipped count the bytes between the query's offsets and
	// this chunk, which were dropped to keep the output within its limit.
	StdoutSkipped, StderrSkipped int64 `json:",omitempty"`
	// Sought is set if they were passed over for the query's Since or Tail instead.
	Sought bool `codec:"sought,omitempty" json:",omitempty" since:"2,optional"`
	// Pieces divides both streams into the order in which they arrived. The output of a container of format 1 has none.
	Pieces []LogPiece `codec:"pieces,omitempty" json:",omitempty" since:"2,optional"`
	// More is set if output beyond this chunk has been written already.
	More bool
	// Done is set if the container has ended and this chunk is the last.
	Done bool
}

// LogPiece is the next so many bytes of one stream, and when they arrived, by the node's clock.
type LogPiece struct {
	Stderr bool         `codec:"stderr,omitempty" json:",omitempty"`
	Bytes  int          `codec:"bytes"`
	At     structs.Time `codec:"at"`
}
