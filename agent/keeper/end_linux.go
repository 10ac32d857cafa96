package keeper

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// sweepRetry is how soon a cgroup whose processes have been killed is looked at again.
const sweepRetry = 10 * time.Millisecond

// finish is called when a container's first process has ended. The container stays
// live until its other processes have too, since they may hold its ports.
func (k *keeper) finish(c *container, exit structs.Exit) {
	if c.Cgroup.OutOfMemory() {
		exit = c.outOfMemory()
	}
	c.gone, k.live[c.Identity.ID] = true, c
	k.sweep(c, exit, time.Now().Add(killPatience))
}

func (k *keeper) sweep(c *container, exit structs.Exit, giveUp time.Time) {
	if err := c.Cgroup.Destroy(); err != nil {
		if time.Now().Before(giveUp) {
			k.after(sweepRetry, func() { k.sweep(c, exit, giveUp) })
			return
		}
		k.log.Error("could not remove a container's cgroup", "container", c.Identity.ID, "error", err)
	}
	k.end(c, exit)
}

// end writes before it tells, so that an exit is never reported and then unknown.
func (k *keeper) end(c *container, exit structs.Exit) {
	if c.nextStep != nil {
		c.nextStep.Stop()
	}
	if c.pidfd != nil {
		c.pidfd.Close()
	}
	k.trimOutput(c.Record)
	c.End(exit.Code, exit.Message)
	delete(k.live, c.Identity.ID)
	k.save(c.Record)
	k.tell(c.Record)
}

func (c *container) outOfMemory() structs.Exit {
	return structs.Exit{
		Code:    128 + int(unix.SIGKILL),
		Message: fmt.Sprintf("out of memory: killed at its limit of %s; raise memory, or use less", c.Limits.Memory),
	}
}

func (c *container) exitOf(status unix.WaitStatus) structs.Exit {
	if c.failure != nil {
		c.Process = structs.Process{}
		return *c.failure
	}
	if !status.Signaled() {
		return structs.Exit{Code: status.ExitStatus()}
	}
	sig := status.Signal()
	exit := structs.Exit{Code: 128 + int(sig), Message: fmt.Sprintf("ended by signal %d", sig)}
	if name := unix.SignalName(sig); sig == unix.SIGKILL && c.killedFor != "" {
		exit.Message = c.killedFor
	} else if name != "" {
		exit.Message = "ended by " + name
	}
	return exit
}
