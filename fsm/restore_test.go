package fsm

import (
	"bytes"

	"github.com/muster-cluster/muster/structs/wire"
)

func init() { moves = append(moves, weightedMove{1, (*generator).restoreStep}) }

// restoreStep uploads the state as it is, and at a later turn goes back to it.
func (g *generator) restoreStep() proposal {
	if pieces.first(g.state, "") != nil && !g.oneIn(4) {
		return propose(Restore, wire.Restoring{Upload: pick(g, "u", "u", "u", "other"), Revive: g.oneIn(4)})
	}
	var backup bytes.Buffer
	if err := g.state.WriteBackup(&backup); err != nil {
		panic(err)
	}
	if g.oneIn(5) {
		backup.Truncate(backup.Len() / 2)
	}
	return propose(Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()})
}
