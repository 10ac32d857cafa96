package keeper

import (
	"errors"
	"io/fs"
	"time"

	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/agent/node/sandbox"
)

const monitorInterval = time.Second

// monitor trims the live containers' logs, looks for kills for memory, and keeps their accounts' names. It reads outside
// the loop, since a disk may be slow.
func (k *keeper) monitor() {
	records, restoreAccounts := k.liveRecords(), k.accountRestorer()
	time.AfterFunc(monitorInterval, func() {
		restoreAccounts()
		oomKills := map[string]uint64{}
		for _, record := range records {
			k.trimOutput(record)
			if kills := record.Cgroup.MemoryKills(); kills > 0 {
				oomKills[record.Identity.ID] = kills
			}
		}
		k.tasks <- func() {
			for id, kills := range oomKills {
				if c := k.live[id]; c != nil && kills > c.survivedKills {
					k.handleOOMKill(c, kills)
				}
			}
			k.monitor()
		}
	})
}

// accountRestorer returns what gives running programs their accounts' names again, if the machine's lists have been replaced.
func (k *keeper) accountRestorer() func() {
	type named struct {
		id      string
		account *sandbox.Account
		pid     int
		ticks   uint64
		seen    *sandbox.AccountsVersion
	}
	var all []named
	for id, c := range k.live {
		if c.Account != nil && c.Account.Name != "" && c.Process.PID != 0 && c.launched == nil && !c.gone {
			all = append(all, named{id, c.Account, c.Process.PID, c.Birth.Ticks, &c.accountsSeen})
		}
	}
	return func() {
		if len(all) == 0 {
			return
		}
		version := sandbox.ReadAccountsVersion()
		for _, c := range all {
			if *c.seen == version {
				continue
			}
			*c.seen = version
			if err := k.store.Sandbox(c.id).RestoreAccount(c.account, c.pid, c.ticks); err != nil {
				k.log.Warn("a container's uid may have lost its name", "container", c.id, "error", err)
			}
		}
	}
}

// handleOOMKill ends a container that has lost a process for want of memory, since the rest cannot be
// trusted without it. A match is worth that risk, and its health checks still judge it.
func (k *keeper) handleOOMKill(c *container, kills uint64) {
	if c.gone {
		return
	} else if c.game == nil || !c.game.held() {
		c.kill(c.outOfMemory().Message)
		return
	}
	c.survivedKills = kills
	k.log.Warn("a held container has lost a process for want of memory, and runs on", "container", c.Identity.ID, "cause", c.outOfMemory().Message)
}

func (k *keeper) collectOutput(c *container) (err error) {
	c.output, err = logs.Collect(k.store.Dir(c.Identity.ID), c.LogLimit, k.warnOfOutput)
	return err
}

// resumeOutput is for an orphan. One of format 1 has no pipes, and writes its own files.
func (k *keeper) resumeOutput(c *container) {
	if err := k.collectOutput(c); err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.warnOfOutput(err)
	}
}

func (k *keeper) trimOutput(record Record) {
	if !record.Process.Orphaned {
		return
	}
	if err := logs.TrimUntimed(k.store.Dir(record.Identity.ID), record.LogLimit); err != nil {
		k.warnOfOutput(err)
	}
}

func (k *keeper) warnOfOutput(err error) {
	k.warnedOfOutput.Do(func() { k.log.Warn("containers' output cannot be kept", "error", err) })
}
