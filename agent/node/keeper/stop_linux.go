package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// killTimeout bounds the wait for killed processes, which may be stuck in the kernel.
const killTimeout = 5 * time.Second

func (k *keeper) obey(in *instruction) {
	c := k.live[in.ID]
	if c == nil {
		return
	} else if c.gone {
		k.limitCleanup(c, in.Orders.Stop)
		return
	}
	stop := in.Orders.Stop
	if c.game == nil && in.Orders.Claim != nil {
		k.keepGame(c, gameFile{Server: &structs.GameServer{Identity: c.Identity, Stop: c.Stop}})
	}
	if c.game != nil {
		stop = c.game.obey(in.Orders)
	}
	switch later := in.Orders.Stop; {
	case c.Stop == nil && stop != nil:
		c.Stop = stop
	case c.Stop != nil && later != nil && (later.Delay < c.Stop.Delay || later.Grace < c.Stop.Grace || later.Cleanup < c.Stop.Cleanup):
		c.Stop = &structs.StopOrder{Delay: min(c.Stop.Delay, later.Delay), Grace: min(c.Stop.Grace, later.Grace), Cleanup: min(c.Stop.Cleanup, later.Cleanup)}
	default:
		return
	}
	k.save(c.Record)
	k.carryOutStop(c)
}

// carryOutStop may be called again with a shorter order. Each step is then taken when the sooner of the two has it.
func (k *keeper) carryOutStop(c *container) {
	awaitGrace := func() {
		grace := c.Stop.Grace
		c.steps = append(c.steps, k.after(grace.Std(), func() {
			c.kill(fmt.Sprintf("killed, since it was still running %s after %s", grace, c.stopSignal()))
		}))
	}
	if c.terminated {
		awaitGrace()
		return
	}
	c.steps = append(c.steps, k.after(c.Stop.Delay.Std(), func() {
		if !c.gone && !c.terminated {
			c.terminated = true
			c.signalStop()
			awaitGrace()
		}
	}))
}

func (c *container) stopSignal() structs.Signal { return cmp.Or(c.StopSignal, structs.SIGTERM) }

// signalStop leaves it to noteLaunch while the signal would reach a launcher, which cannot pass it on.
func (c *container) signalStop() {
	for _, step := range c.initSteps() {
		step.terminated = true
		step.signalStop()
	}
	if c.launched == nil {
		c.signal(unix.Signal(c.stopSignal()))
	}
}

func (c *container) kill(reason string) {
	for _, step := range c.initSteps() {
		step.kill(reason)
	}
	c.killedFor = reason
	c.signal(unix.SIGKILL)
}

// signal reaches the container's whole process group.
func (c *container) signal(sig unix.Signal) {
	switch {
	case c.gone || c.Process.PID == 0:
	case c.Process.Orphaned:
		c.signalOrphan(sig)
	default:
		_ = unix.Kill(-c.Process.PID, sig) // it fails only if there is nobody left to signal
	}
}

// reap collects the children that have ended, and reports whether any is left.
func (k *keeper) reap() (more bool) {
	for {
		pid, err := proc.EndedChild()
		if pid == 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		c := k.children[pid]
		if c != nil {
			c.signal(unix.SIGKILL) // now, while the zombie still holds the group's number
		}
		var (
			status syscall.WaitStatus
			usage  syscall.Rusage
		)
		if _, err := syscall.Wait4(pid, &status, 0, &usage); err == nil && c != nil {
			c.meter.waited = usage
			delete(k.children, pid)
			k.noteLaunch(c)
			k.finish(c, c.exitOf(status))
		}
	}
}

// killAll leaves no process behind. Those that left their container's group become
// the keeper's children as their parents die, so it kills children until it has none.
func (k *keeper) killAll() error {
	k.closing = true
	for _, c := range k.live {
		c.kill("killed, since its agent stopped")
	}
	giveUp := time.After(killTimeout)
	for k.reap() || len(k.live) > 0 {
		for _, pid := range proc.ChildrenOf(os.Getpid()) {
			_ = unix.Kill(pid, unix.SIGKILL) // one that survives is reported below
		}
		select {
		case <-k.childEnded:
		case task := <-k.tasks:
			task()
		case <-giveUp:
			return fmt.Errorf("processes %v and %d containers remain %s after SIGKILL", proc.ChildrenOf(os.Getpid()), len(k.live), killTimeout)
		}
	}
	return nil
}

// Signal sends one that is no stop to a container's first process. It needs no keeper.
func Signal(record Record, signal structs.Signal) error {
	process, _ := os.FindProcess(record.Process.PID) // it cannot fail, and pins the process, which is then checked
	defer process.Release()                          //nolint:errcheck // nor can this
	if !proc.IsRunning(record.Process.PID, record.Birth.Ticks) {
		return os.ErrProcessDone
	}
	return process.Signal(syscall.Signal(signal))
}
