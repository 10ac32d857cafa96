package keeper

import (
	"errors"
	"io/fs"

	"github.com/muster-cluster/muster/agent/node/logs"
)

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
