package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

func (k *keeper) start(launch *Launch) {
	id := launch.Identity.ID
	if c := k.live[id]; c != nil {
		k.tell(c.latest())
		return
	}
	c := &container{Record: launch.record(), hint: launch.Hint}
	switch err := k.reserve(id); {
	case errors.Is(err, fs.ErrExist):
		k.tell(k.recall(id))
		return
	case err != nil:
		c.End(sandbox.ExitCannotStart, err.Error())
		k.tell(c.Record)
		return
	}
	if len(launch.Tasks) > 0 {
		k.startGroup(c, launch)
		return
	}
	err := k.makeSurroundings(c, launch)
	if err == nil {
		err = k.launch(c, launch)
	}
	if err != nil {
		k.failToStart(c, err)
	}
}

func (k *keeper) failToStart(c *container, err error) {
	c.Process = structs.Process{Group: c.Process.Group}
	k.finish(c, structs.Exit{Code: sandbox.ExitCannotStart, Message: err.Error()})
}

// sharedNetwork returns the one that the process is on, which for a task is its container's.
func (c *container) sharedNetwork() *network.Network { return cmp.Or(c.parent, c).network }

// launch gives a launcher its orders only once its pid and cgroup are on disk. So
// whenever the keeper dies, the next finds everything that this one has made.
func (k *keeper) launch(c *container, launch *Launch) error {
	id := c.Identity.ID
	launcher, err := k.fork(c, launch)
	if err != nil {
		return err
	}
	pid := launcher.PID
	c.isPlain, c.accountsSeen = launch.Image == nil, sandbox.ReadAccountsVersion()
	stat, err := proc.ReadStat(pid)
	c.Process = structs.Process{PID: pid, StartedAt: structs.TimeOf(time.Now()), Group: c.Process.Group}
	c.Birth, c.Cgroup = Birth{BootID: k.bootID, Ticks: stat.Ticks}, k.cgroups.Group(k.family, strings.TrimSuffix(launch.Identity.ID+"+"+c.Task, "+"))
	if err == nil && launch.Game != nil {
		err = k.beginGame(c, launch)
	}
	if err == nil {
		err = k.store.write(c.Record)
	}
	if err != nil {
		launcher.Close()
		return err
	}
	group, limits, private, launched := c.Cgroup, c.Limits, c.sharedNetwork(), make(chan launchOutcome, 1)
	isConnected, isTask := c.group != nil || c.parent != nil, c.parent != nil
	k.live[id], k.children[pid], c.launcher, c.launched = c, c, launcher, launched
	go func() {
		if err := group.Create(limits); err != nil {
			launched <- cannotLaunch(err)
		} else {
			launched <- k.runLauncher(launcher, id, group, private, isConnected, isTask)
		}
		k.tasks <- func() { k.noteLaunch(c) }
	}()
	return nil
}

// launchOutcome has either the container's first process or a failure.
type launchOutcome struct {
	pid     int
	failure *structs.Exit
}

func cannotLaunch(err error) launchOutcome {
	return launchOutcome{failure: &structs.Exit{Code: sandbox.ExitCannotStart, Message: err.Error()}}
}

// runLauncher is called outside the loop.
func (k *keeper) runLauncher(launcher *sandbox.Launcher, id string, group cgroup.Group, private *network.Network, isConnected, isTask bool) launchOutcome {
	if private != nil && !isConnected {
		if err := k.connect(id, private); err != nil {
			return cannotLaunch(err)
		}
	}
	pid, failure := launcher.Run(k.store.Sandbox(id), group, private.Address())
	if private != nil && failure == nil && !isTask {
		if err := private.RedirectFlows(); err != nil {
			k.log.Error("callers that were sending to a container's UDP port may not reach it", "error", err)
		}
	}
	return launchOutcome{pid, failure}
}

// noteLaunch takes in the launcher's outcome. It is called when there is one, or when the
// process has ended and one is about to come.
func (k *keeper) noteLaunch(c *container) {
	if c.launched == nil {
		return
	}
	outcome := <-c.launched
	defer c.launcher.Close()
	if c.failure, c.launched = outcome.failure, nil; c.failure != nil {
		return
	}
	if outcome.pid != c.Process.PID && k.children[c.Process.PID] == c {
		k.takeFirstProcess(c, outcome.pid)
	}
	if c.terminated {
		c.signalStop()
	}
	k.tell(c.latest())
}

// takeFirstProcess follows a process in place of the launcher that started it, and is still its parent.
func (k *keeper) takeFirstProcess(c *container, pid int) {
	stat, err := proc.ReadStat(pid)
	if err != nil || stat.Parent != c.Process.PID {
		return // the launcher has been killed, and its end is the container's
	}
	delete(k.children, c.Process.PID)
	k.children[pid], c.Process.PID, c.Birth.Ticks = c, pid, stat.Ticks
	k.save(c.Record)
}

// reserve makes the container's directory. That succeeds only once, so no ID starts twice.
func (k *keeper) reserve(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return mkdirPassable(k.store.Dir(id))
}

// recall returns the record of a container that is no longer live.
func (k *keeper) recall(id string) Record {
	record, err := k.store.read(id)
	if err != nil || !record.Ended() {
		record.Identity.ID = id
		record.End(structs.ExitUnknown, "it was started before, and its record is lost")
	}
	return record
}

// makeSurroundings makes the container's home and its network.
func (k *keeper) makeSurroundings(c *container, launch *Launch) error {
	id, account := launch.Identity.ID, launch.Account
	home := k.store.Sandbox(id).Home()
	err := os.Rename(k.store.staging(id), home)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(home, 0o700)
	}
	if err != nil {
		return err
	}
	if account != nil {
		if err := os.Chown(home, account.UID, account.GID); err != nil {
			return fmt.Errorf("give uid %d its home: %w", account.UID, err)
		}
	}
	if launch.Network != nil {
		c.network, err = network.Create(launch.Network)
	}
	return err
}

// fork makes the process's pipes, and a launcher that has those.
func (k *keeper) fork(c *container, launch *Launch) (launcher *sandbox.Launcher, _ error) {
	// All the pipes of a user other than root share a small quota, which is best spent on matches.
	pipes, err := logs.MakePipes(k.store.Dir(c.Identity.ID), os.Geteuid() == 0 || launch.Game != nil)
	if err != nil {
		return nil, err
	}
	defer pipes[logs.Stdout].Close()
	defer pipes[logs.Stderr].Close()
	if err := k.collectOutput(c); err != nil {
		return nil, err
	}
	stdin := os.Stdin
	if launch.Stdin != nil {
		if stdin, err = k.openStdin(c, launch.Stdin); err != nil {
			return nil, err
		}
		defer stdin.Close()
	}
	err = c.sharedNetwork().Do(func() (err error) {
		launcher, err = sandbox.Fork(&launch.Spec, stdin, pipes[logs.Stdout], pipes[logs.Stderr])
		return err
	})
	return launcher, err
}
