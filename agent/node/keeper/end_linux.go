package keeper

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// sweepRetry is how soon a cgroup whose processes have been killed is looked at again.
const sweepRetry = 10 * time.Millisecond

// hintPeriod is how soon a program must fail for that to be put down to its start.
const hintPeriod = 10 * time.Second

// finish is called when a container's first process has ended. The container stays
// live until its other processes have too, since they may hold its ports.
func (k *keeper) finish(c *container, exit structs.Exit) {
	dir := k.store.Sandbox(c.Identity.ID)
	if !c.isPlain {
		dir.Sandbox().Finish(dir)
	}
	if c.Cgroup.MemoryKills() > c.survivedKills {
		exit = c.outOfMemory()
	}
	c.measure()
	c.gone, k.live[c.Identity.ID] = true, c
	k.sweep(c, exit, time.Now().Add(killTimeout))
}

func (k *keeper) sweep(c *container, exit structs.Exit, giveUp time.Time) {
	if !c.isPlain {
		k.noteSweep(c, exit, giveUp, c.Cgroup.Destroy())
		return
	}
	k.vacated = c.Cgroup
	go func(group cgroup.Group) { // the loop has others to start meanwhile
		err := group.DestroyOwn()
		k.tasks <- func() { k.noteSweep(c, exit, giveUp, err) }
	}(c.Cgroup)
}

func (k *keeper) noteSweep(c *container, exit structs.Exit, giveUp time.Time, err error) {
	if err != nil {
		if time.Now().Before(giveUp) {
			k.after(sweepRetry, func() { k.sweep(c, exit, giveUp) })
			return
		}
		k.log.Error("could not remove a container's cgroup", "container", c.Identity.ID, "error", err)
	}
	if c.group != nil {
		k.programEnded(c, exit)
	} else {
		k.release(c, exit)
	}
}

// removeFamily removes the cgroup above the containers', which is kept only while more are about to start.
func (k *keeper) removeFamily() {
	k.vacated.RemoveFamily()
	k.vacated = cgroup.Group{}
}

// release is for a container that has no process left.
func (k *keeper) release(c *container, exit structs.Exit) {
	if c.network == nil {
		k.end(c, exit)
		return
	}
	// Its ports are not free until this is done, which takes the kernel tens of milliseconds.
	go func(id string, private *network.Network) {
		if err := k.disconnect(id, private); err != nil {
			k.log.Error("could not remove a container's network", "container", id, "error", err)
		}
		k.tasks <- func() { k.end(c, exit) }
	}(c.Identity.ID, c.network)
}

// end writes before it tells, so that an exit is never reported and then unknown.
func (k *keeper) end(c *container, exit structs.Exit) {
	for _, step := range c.steps {
		step.Stop()
	}
	if c.pidfd != nil {
		c.pidfd.Close()
	}
	c.stdin.Close()
	c.endGame()
	if c.output != nil {
		c.output.Close()
	}
	c.End(exit.Code, exit.Message)
	c.Process.Consumed = c.meter.sum()
	delete(k.live, c.Identity.ID)
	k.save(c.Record)
	if k.tell(c.Record); c.parent != nil {
		k.taskEnded(c)
	}
}

// outOfMemory is the exit of a container that has lost a process to the kernel's OOM killer.
func (c *container) outOfMemory() structs.Exit {
	message := "out of memory: killed at its limit of %s; raise memory, or use less"
	if !c.Cgroup.RanOutOfMemory() {
		message = "its node ran out of memory: killed by the kernel below its own limit of %s; lower the agent's -memory, or free memory on that machine"
	}
	return structs.Exit{Code: 128 + int(unix.SIGKILL), Message: fmt.Sprintf(message, c.Limits.Memory)}
}

func (c *container) exitOf(status syscall.WaitStatus) structs.Exit {
	exit := sandbox.ExitOf(status)
	switch {
	case c.failure != nil:
		c.Process, exit = structs.Process{Group: c.Process.Group}, *c.failure
	case status.Signaled() && status.Signal() == unix.SIGKILL && c.killedFor != "":
		exit.Message = c.killedFor
	case exit.Code > 0 && exit.Code < sandbox.ExitCannotStart && !c.terminated && time.Since(c.Process.StartedAt.Std()) < hintPeriod:
		exit.Message = c.hint
	}
	return exit
}
