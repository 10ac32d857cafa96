package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// firstVictim is the highest oom_score_adj.
const firstVictim = "1000"

// Command runs beside a container: as its user, in its directory and
// within its limits. It is the caller's child, and not the keeper's.
type Command struct{ process *os.Process }

// Exec starts a command in a live container. It returns an exit instead if the command cannot be run.
func Exec(spec *Spec, dir Dir, group cgroup.Group, stdin, stdout, stderr *os.File) (*Command, *structs.Exit) {
	l, err := Fork(spec, stdin, stdout, stderr)
	if err != nil {
		return nil, &structs.Exit{Code: ExitCannotStart, Message: err.Error()}
	}
	process, _ := os.FindProcess(l.PID) // it cannot fail on Linux
	command := &Command{process}
	// At the memory limit the kernel would otherwise kill the largest process, which may be a match.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", l.PID), []byte(firstVictim), 0) // it may have died
	_, failure := l.run(&orders{Spec: *spec, Dir: dir, Cgroup: group, Exec: true})
	if l.Close(); failure != nil {
		command.Wait()
		return nil, failure
	}
	return command, nil
}

// Wait returns how the command ended.
func (c *Command) Wait() structs.Exit {
	state, err := c.process.Wait()
	if err != nil {
		return structs.Exit{Code: structs.ExitUnknown, Message: err.Error()}
	}
	return ExitOf(state.Sys().(syscall.WaitStatus))
}

// HangUp signals the command and its process group as a closed terminal would.
func (c *Command) HangUp() { c.signal(syscall.SIGHUP) }

// Kill follows a HangUp that was ignored. In an image the command is the runtime's child, in a group of its own.
func (c *Command) Kill() {
	for _, child := range proc.ChildrenOf(c.process.Pid) {
		_ = syscall.Kill(-child, syscall.SIGKILL) // it may lead no group
	}
	c.signal(syscall.SIGKILL)
}

func (c *Command) signal(sig syscall.Signal) {
	if err := c.process.Signal(syscall.Signal(0)); !errors.Is(err, os.ErrProcessDone) {
		_ = syscall.Kill(-c.process.Pid, sig) // it fails only if there is nobody left to signal
	}
}
