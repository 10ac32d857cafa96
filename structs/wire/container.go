package wire

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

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

// MaxExecInputBytes bounds the input that one step carries.
const MaxExecInputBytes = 256 << 10

// ExecStep is one step in running a command beside a container. It has one of
// Command, Input, Read and Cancel. Repeating a step is harmless.
type ExecStep struct {
	Container string `json:"-"`
	// Session is picked at random by the caller, and is the same in each step.
	Session string `json:"-"`
	// Command starts it.
	Command []string
	Input   *ExecInput
	// Read asks for the piece of output with this number, counting from 1, and waits a moment for it.
	Read   uint64
	Cancel bool
}

// ExecInput is a part of a command's standard input.
type ExecInput struct {
	Offset int64
	Data   []byte
	// Last is set if nothing follows Data.
	Last bool
}

// ExecReply answers an ExecStep.
type ExecReply struct {
	// Taken answers Input with the offset up to which the command has it, or -1 if it wants no more.
	Taken          int64
	Stdout, Stderr []byte
	// Exit comes with the last piece of output.
	Exit *structs.Exit `json:",omitempty"`
}

// Normalize checks the step.
func (s *ExecStep) Normalize() error {
	parts := slices.DeleteFunc([]bool{len(s.Command) > 0, s.Input != nil, s.Read > 0, s.Cancel}, func(given bool) bool { return !given })
	switch line := strings.Join(s.Command, " "); {
	case len(parts) != 1:
		return structs.Errorf(structs.Invalid, "a step has exactly one of Command, Input, Read and Cancel")
	case len(line) > structs.MaxLaunchBytes || strings.ContainsRune(line, 0):
		return structs.Errorf(structs.Invalid, "a command has at most %d bytes, and no NUL", structs.MaxLaunchBytes)
	case s.Input != nil && (s.Input.Offset < 0 || len(s.Input.Data) > MaxExecInputBytes):
		return structs.Errorf(structs.Invalid, "input has an offset from 0 up, and at most %d bytes a step", MaxExecInputBytes)
	}
	if err := structs.ValidateName("session", s.Session); err != nil {
		return err
	}
	return structs.ValidateName("container ID", s.Container)
}
