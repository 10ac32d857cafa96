package structs

// Limits of one read of a container's output.
const (
	MaxLogChunkBytes = 256 << 10
	MaxLogWait       = 3 * Second
)

// LogQuery reads a container's output from the given offsets. If there is none
// yet, it waits up to Wait.
type LogQuery struct {
	Container    string
	StdoutOffset int64
	StderrOffset int64
	Wait         Duration
}

// Normalize checks the query.
func (q *LogQuery) Normalize() error {
	q.Wait = min(max(q.Wait, 0), MaxLogWait)
	if q.StdoutOffset < 0 || q.StderrOffset < 0 {
		return Errorf(Invalid, "log offsets %d and %d must not be negative", q.StdoutOffset, q.StderrOffset)
	}
	return ValidateName("container ID", q.Container)
}

// LogChunk is a piece of a container's output.
type LogChunk struct {
	Stdout []byte
	Stderr []byte
	// StdoutSkipped and StderrSkipped count the bytes between the query's offsets and
	// this chunk, which were dropped to keep the output within its limit.
	StdoutSkipped, StderrSkipped int64 `json:",omitempty"`
	// More is set if output beyond this chunk has been written already.
	More bool
	// Done is set if the container has ended and this chunk is the last.
	Done bool
}
