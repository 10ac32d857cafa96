package command

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

var _ = declare(sectionCatalog, command{name: "guard", setup: guardGroup})

// guard is a second process, which kills a child and all that it started if this one is killed or suspended.
// The kernel's own signal for a parent's death reaches only the child.
type guard struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
}

func startGuard(mark string) (*guard, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	g := &guard{cmd: exec.Command(self, "guard", mark)}
	g.cmd.SysProcAttr = ownGroup()
	if g.orders, err = g.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return g, g.cmd.Start()
}

// allow lets a child run until that time, unless another call puts it off.
func (g *guard) allow(c *child, until time.Time) {
	fmt.Fprintln(g.orders, c.leader.Pid, int64(time.Until(until))) // without a guard, the lease's own timers still hold
}

func (g *guard) dismiss() {
	_ = g.cmd.Process.Kill() // it may have ended
	_ = g.cmd.Wait()         // the signal is its status
}

// guardGroup is the guard's own side. Its argument is the family's mark.
func guardGroup(in *invocation) action {
	return func() error {
		guarded := family{mark: strings.Join(in.args, "")}
		kill := func() { guarded.signal(syscall.SIGKILL) }
		var overdue *time.Timer
		for orders := bufio.NewReader(in.stdin); ; {
			pid, left := 0, time.Duration(0)
			_, err := fmt.Fscanln(orders, &pid, &left)
			switch {
			case err == nil && overdue != nil:
				overdue.Reset(left)
			case err == nil && pid > 1:
				if guarded.leader, err = os.FindProcess(pid); err != nil {
					return err
				}
				overdue = time.AfterFunc(left, func() { kill(); os.Exit(0) }) // at once, since the group's number may be used again
			case overdue != nil:
				kill()
				return nil
			default:
				return nil
			}
		}
	}
}
