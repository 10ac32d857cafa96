package command

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

const dataForTerminal = "there is data on standard input, which a terminal would change or cut short; give -i without -t"

func (in *invocation) inputFlag() *bool {
	return in.flags.Bool("i", false, "pass standard input to the command")
}

// terminalFlag also takes Docker's spelling.
func (in *invocation) terminalFlag() *bool {
	wanted := in.flags.Bool("t", false, "give it a terminal, with your input and size")
	in.flags.BoolVar(wanted, "it", false, "the same as -t")
	return wanted
}

func (in *invocation) taskFlag() *string {
	return in.flags.String("task", "", "the `name` of an init, sidecar or cleanup task, in place of the program")
}

// terminalSize returns that of the user's terminal, or the usual one if there is none.
func (in *invocation) terminalSize() api.TerminalSize {
	for _, file := range []*os.File{os.Stdout, os.Stdin} {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && rows > 0 {
			return api.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return api.TerminalSize{Rows: 24, Columns: 80}
}

// resizePoll is how often the size is looked at, which needs no signal and so works on every system.
const resizePoll = 100 * time.Millisecond

// attachTerminal passes keys to a command as they are typed, and its size as that changes, until restore is called.
func (in *invocation) attachTerminal(cmd *api.Command) (restore func()) {
	ctx, cancel := context.WithCancel(in.ctx)
	size, sizes := in.terminalSize(), make(chan api.TerminalSize)
	cmd.Stdin, cmd.Terminal, cmd.Resize = in.stdin, new(size), sizes
	var watching sync.WaitGroup
	watching.Go(func() {
		for known := (api.TerminalSize{}); ctx.Err() == nil; rpc.Sleep(ctx, resizePoll) {
			if now := in.terminalSize(); now != known {
				select {
				case sizes <- now:
					known = now
				case <-ctx.Done():
				}
			}
		}
	})
	cooked, notTerminal := term.MakeRaw(int(os.Stdin.Fd()))
	return func() {
		cancel()
		if watching.Wait(); notTerminal == nil {
			_ = term.Restore(int(os.Stdin.Fd()), cooked) // it may have hung up
		}
	}
}
