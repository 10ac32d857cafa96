package wire

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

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
