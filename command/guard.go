package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/rpc"
)

var _ = declare(sectionCatalog, command{name: "guard", setup: guardGroup})

// guard is a second process, which kills a child and all that it started if this one is killed or suspended.
// The kernel's own signal for a parent's death reaches only the child.
type guard struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
}

// startGuarded starts a command that is killed before the lease can end, whatever becomes of this process, until dismiss is called.
func startGuarded(l *lease, cmd *exec.Cmd, mark uint64) (running *child, dismiss func(), _ error) {
	g, err := startGuard(mark)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot start the process that stops the command if this one dies: %w", err)
	}
	start := func() (err error) {
		running, err = startChild(cmd)
		return err
	}
	if mark == 0 {
		err = start()
	} else {
		err = startMarked(mark, start)
	}
	if err != nil {
		g.dismiss()
		return nil, nil, err
	}
	running.mark = mark
	g.allow(running, *l.killAt.Load())
	ctx, cancel := context.WithCancel(l.valid)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for rpc.Sleep(ctx, renewEvery) {
			g.allow(running, *l.killAt.Load())
		}
	})
	return running, func() {
		cancel()
		renewing.Wait()
		g.dismiss()
	}, nil
}

func startGuard(mark uint64) (*guard, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	g := &guard{cmd: exec.Command(self, "guard", strconv.FormatUint(mark, 10))}
	g.cmd.Args[0], g.cmd.SysProcAttr = os.Args[0], ownGroup()
	if g.orders, err = g.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if mark == 0 {
		return g, g.cmd.Start()
	}
	return g, startMarked(0, g.cmd.Start) // or the guard of an outer lock would kill it before it could act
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
		var guarded family
		guarded.mark, _ = strconv.ParseUint(strings.Join(in.args, ""), 10, 64) // none is 0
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
