package probe

import (
	"context"
	"os/exec"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// lingerTimeout is how long the children of a script that has ended may hold its output open.
const lingerTimeout = time.Second

// Script runs a program with no shell. It passes at exit status 0, and warns at 1.
type Script struct {
	Args []string
}

// Try implements Probe.
func (p Script) Try(ctx context.Context) Result {
	var output head
	cmd := exec.CommandContext(ctx, p.Args[0], p.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, lingerTimeout
	cancelWithChildren(cmd)
	err := cmd.Run()
	result := Result{Status: structs.Critical}
	switch code := cmd.ProcessState.ExitCode(); {
	case code == 0:
		result.Status = structs.Passing
	case ctx.Err() != nil:
		result = failure("run "+p.Args[0], ctx.Err())
	case code == 1:
		result.Status = structs.Warning
	case code < 0:
		result = failure("run "+p.Args[0], err)
	}
	result.Detail = structs.TrimOutput(string(output))
	return result
}

// head keeps as much of what is written to it as a check can show.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), structs.MaxCheckOutputBytes-len(*h))]...)
	return len(data), nil
}
