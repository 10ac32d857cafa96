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
	// Node, if set, keeps only those on it.
	Node string `codec:"node,omitempty" since:"2"`
}

// ContainerStop ends one container. A fleet replaces it, and a job's index fails.
type ContainerStop struct {
	Container string `codec:"container"`
	// Restart has its index start again instead, for a fleet in the same place.
	Restart bool `codec:"restart,omitempty"`
	// Force ends it even if it is held.
	Force bool `codec:"force,omitempty"`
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
	// Task names an init, sidecar or cleanup task, whose output is apart from the program's.
	Task string `codec:"task,omitempty" since:"2"`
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

// ExecStep is one step in running a command beside a container, or in copying files. It has one of
// Command, Transfer, Input, Resize, Read and Cancel. Repeating a step is harmless.
type ExecStep struct {
	Container string `json:"-"`
	// Volume is set in place of Container for an export or an import.
	Volume *structs.VolumeName `codec:"volume,omitempty" json:"-" since:"2"`
	// Session is picked at random by the caller, and is the same in each step.
	Session string `json:"-"`
	// Command or Transfer starts it: in the program's place or that of Task, and on a terminal of that size if one is given.
	Command  []string
	Transfer *Transfer             `codec:"transfer,omitempty" since:"2"`
	Task     string                `codec:"task,omitempty" since:"2"`
	Terminal *structs.TerminalSize `codec:"terminal,omitempty" since:"2"`
	Input    *ExecInput
	Resize   *structs.TerminalSize `codec:"resize,omitempty" since:"2"`
	// Read asks for the piece of output with this number, counting from 1, and waits a moment for it.
	Read   uint64
	Cancel bool
}

// The node starts these sessions by itself, for a container whose template has Terminal or Stdin.
const (
	TerminalSession = "terminal"
	StdinSession    = "stdin"
)

// Transfer copies files as a tar, which is the session's output, or with Into its input.
type Transfer struct {
	Into bool `codec:"into,omitempty"`
	// Path is in the container. What is copied to a directory goes inside that, as Name.
	Path string `codec:"path,omitempty"`
	Name string `codec:"name,omitempty"`
	// Live exports a volume even if it is in use.
	Live bool `codec:"live,omitempty"`
}

// Starts reports whether the step is the first of its session.
func (s *ExecStep) Starts() bool { return len(s.Command) > 0 || s.Transfer != nil }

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
	parts := slices.DeleteFunc([]bool{len(s.Command) > 0, s.Transfer != nil, s.Input != nil, s.Resize != nil, s.Read > 0, s.Cancel}, func(given bool) bool { return !given })
	switch line := strings.Join(s.Command, " "); {
	case len(parts) != 1:
		return structs.Errorf(structs.Invalid, "a step has exactly one of Command, Transfer, Input, Resize, Read and Cancel")
	case s.Terminal != nil && len(s.Command) == 0, s.Task != "" && !s.Starts():
		return structs.Errorf(structs.Invalid, "Terminal goes with Command, and Task with that or Transfer")
	case s.Volume != nil && (len(s.Command) > 0 || s.Task != "" || s.Volume.Volume == "" || s.Volume.Index == nil):
		return structs.Errorf(structs.Invalid, `a volume takes only a Transfer, and is named in full, as in "db/0/data"`)
	case s.Transfer != nil && (s.Volume == nil) == (s.Transfer.Path == ""), s.Transfer != nil && len(s.Transfer.Path)+len(s.Transfer.Name) > structs.MaxPathBytes:
		return structs.Errorf(structs.Invalid, "a container's Transfer has a Path of at most %d bytes, and a volume's has none", structs.MaxPathBytes)
	case len(line) > structs.MaxLaunchBytes || strings.ContainsRune(line, 0):
		return structs.Errorf(structs.Invalid, "a command has at most %d bytes, and no NUL", structs.MaxLaunchBytes)
	case s.Input != nil && (s.Input.Offset < 0 || len(s.Input.Data) > MaxExecInputBytes):
		return structs.Errorf(structs.Invalid, "input has an offset from 0 up, and at most %d bytes a step", MaxExecInputBytes)
	}
	if err := structs.ValidateName("session", s.Session); err != nil || s.Volume != nil {
		return err
	}
	return structs.ValidateName("container ID", s.Container)
}
