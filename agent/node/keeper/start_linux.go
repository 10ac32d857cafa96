package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/muster-cluster/muster/agent/node/logs"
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
	c := &container{Record: Record{
		Identity: launch.Identity, Checks: launch.Checks, Account: launch.Account, Limits: launch.Limits, LogLimit: launch.LogLimit, Held: launch.Held,
	}}
	switch err := k.reserve(id); {
	case errors.Is(err, fs.ErrExist):
		k.tell(k.recall(id))
		return
	case err != nil:
		c.End(sandbox.ExitCannotStart, err.Error())
		k.tell(c.Record)
		return
	}
	if err := k.launch(c, launch); err != nil {
		c.Process = structs.Process{}
		k.finish(c, structs.Exit{Code: sandbox.ExitCannotStart, Message: err.Error()})
	}
}

// launch gives a launcher its orders only once its pid and cgroup are on disk. So
// whenever the keeper dies, the next finds everything that this one has made.
func (k *keeper) launch(c *container, launch *Launch) error {
	id := launch.Identity.ID
	launcher, err := k.fork(c, launch)
	if err != nil {
		return err
	}
	pid := launcher.PID
	stat, err := proc.ReadStat(pid)
	c.Process = structs.Process{PID: pid, StartedAt: structs.TimeOf(time.Now())}
	c.Birth, c.Cgroup = Birth{BootID: k.bootID, Ticks: stat.Ticks}, k.cgroups.Group(k.family, id)
	if err == nil && launch.Game != nil {
		err = k.beginGame(c, launch)
	}
	if err == nil {
		err = k.store.write(c.Record)
	}
	if err == nil {
		err = c.Cgroup.Create(c.Limits)
	}
	if err != nil {
		launcher.Cancel()
		return err
	}
	group, launched := c.Cgroup, make(chan *structs.Exit, 1)
	k.live[id], k.children[pid], c.launched = c, c, launched
	go func() {
		launched <- launcher.Run(k.store.Sandbox(id), group)
		k.tasks <- func() { k.noteLaunch(c) }
	}()
	return nil
}

// noteLaunch takes in the launcher's outcome. It is called when there is one, or when the
// process has ended and one is about to come.
func (k *keeper) noteLaunch(c *container) {
	if c.launched == nil {
		return
	}
	if c.failure, c.launched = <-c.launched, nil; c.failure == nil {
		k.tell(c.latest())
	}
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

// fork makes the container's home and pipes, and a launcher that writes to them.
func (k *keeper) fork(c *container, launch *Launch) (*sandbox.Launcher, error) {
	id, account := launch.Identity.ID, launch.Account
	home := k.store.Sandbox(id).Home()
	err := os.Rename(k.store.staging(id), home)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(home, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if account != nil {
		if err := os.Chown(home, account.UID, account.GID); err != nil {
			return nil, fmt.Errorf("give uid %d its home: %w", account.UID, err)
		}
	}
	// All the pipes of a user other than root share a small quota, which is best spent on matches.
	pipes, err := logs.MakePipes(k.store.Dir(id), os.Geteuid() == 0 || launch.Game != nil)
	if err != nil {
		return nil, err
	}
	defer pipes[logs.Stdout].Close()
	defer pipes[logs.Stderr].Close()
	if err := k.collectOutput(c); err != nil {
		return nil, err
	}
	return sandbox.Fork(&launch.Spec, os.Stdin, pipes[logs.Stdout], pipes[logs.Stderr])
}
