package keeper

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// orphanPoll is how often an orphan is looked for. Orphans are rare and soon
// drained, so they share the one way of watching that every kernel has.
const orphanPoll = 50 * time.Millisecond

// takeOver settles each container that has neither an end nor a keeper. Other keepers have those in except.
func (k *keeper) takeOver(except []string) error {
	records, err := k.store.Records()
	if slices.ContainsFunc(records, func(r Record) bool { return r.Network != nil && !r.Ended() }) {
		defer func() {
			if err := k.networks.RemoveAbandoned(); err != nil {
				k.log.Error("could not remove a dead keeper's rules", "error", err)
			}
		}()
	}
	for _, record := range records {
		switch c := (&container{Record: record}); {
		case c.Ended() || k.live[c.Identity.ID] != nil || slices.Contains(except, c.Identity.ID):
		case c.Process.Group != nil && (c.Process.PID == 0 || c.Birth.BootID == k.bootID):
			k.adoptGroup(c)
		case c.Process.PID == 0:
			k.end(c, unseen("its keeper or its machine died before its start was recorded"))
		case c.Birth.BootID != k.bootID:
			k.end(c, unseen("its machine restarted"))
		default:
			k.adopt(c)
		}
	}
	return err
}

func unseen(message string) structs.Exit {
	return structs.Exit{Code: structs.ExitUnknown, Message: message}
}

// adopt opens the pidfd before it checks the process, so that both are of the same one.
func (k *keeper) adopt(c *container) {
	if fd, err := unix.PidfdOpen(c.Process.PID, 0); err == nil {
		c.pidfd = os.NewFile(uintptr(fd), "pidfd")
	}
	if k.resumeOutput(c); !c.running() {
		// Its number may have been reused since, so only its cgroup can show what is left of it.
		k.finish(c, unseen("it ended while it had no keeper, so its exit status is unknown"))
		return
	}
	c.Process.Orphaned = true
	k.live[c.Identity.ID] = c
	k.save(c.Record)
	k.resumeNetwork(c)
	k.resumeGame(c)
	if c.Stop != nil {
		k.carryOutStop(c) // from the beginning, which can only give it longer
	}
	k.watchOrphan(c)
}

func (k *keeper) watchOrphan(c *container) {
	k.after(orphanPoll, func() {
		if c.running() {
			k.watchOrphan(c)
			return
		}
		c.signal(unix.SIGKILL)
		k.finish(c, unseen("it outlived its keeper, so its exit status is unknown"))
	})
}

func (c *container) running() bool { return proc.IsRunning(c.Process.PID, c.Birth.Ticks) }

// signalOrphan cannot rely on a zombie to hold the number, since another process reaps it.
func (c *container) signalOrphan(sig unix.Signal) {
	if c.pidfd != nil && !errors.Is(unix.PidfdSendSignal(int(c.pidfd.Fd()), sig, nil, unix.PIDFD_SIGNAL_PROCESS_GROUP), unix.EINVAL) {
		return
	}
	// Before Linux 6.9 no pidfd reaches a group. The process was seen a moment ago,
	// so the group is its own unless another process has the number.
	if stat, err := proc.ReadStat(c.Process.PID); errors.Is(err, fs.ErrNotExist) || err == nil && stat.Ticks == c.Birth.Ticks {
		_ = unix.Kill(-c.Process.PID, sig) // it fails only if there is nobody left to signal
	}
}
