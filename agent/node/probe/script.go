package probe

import (
	"context"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// lingerTimeout is how long a child that has left its script's process group may hold its output open.
const lingerTimeout = time.Second

// Script runs a program with no shell. It passes at exit status 0, and warns at 1.
type Script struct {
	Args []string
}

// Try implements Probe.
func (p Script) Try(ctx context.Context) Result {
	cmd := exec.CommandContext(ctx, p.Args[0], p.Args[1:]...)
	output, err := runAlone(cmd)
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

// runAlone returns a command's output, and ends what it has left running.
func runAlone(cmd *exec.Cmd) (output head, _ error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	cmd.Stdout, cmd.Stderr = write, write
	killGroup := ownGroup(cmd)
	err = cmd.Start()
	if write.Close(); err != nil {
		return nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&output, read) // what it got is enough
	}()
	err = cmd.Wait()
	killGroup()
	defer time.AfterFunc(lingerTimeout, func() { read.Close() }).Stop()
	<-copied
	return output, err
}

// head keeps as much of what is written to it as a check can show.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), structs.MaxCheckOutputBytes-len(*h))]...)
	return len(data), nil
}
