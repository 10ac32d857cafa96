package fsm

import "github.com/muster-cluster/muster/structs"

// lostEntries is more than any survivor of a lost quorum is behind by.
const lostEntries = 1_000_000_000

// BeginEpoch marks the history as broken, and moves every index past those that the lost
// servers gave out. Agents and watchers would otherwise take a lost write for the newer
// one. It is for a recovery, which runs without Raft.
func (f *FSM) BeginEpoch(now structs.Time) {
	tx := &f.tx
	cluster := clusters.edit(tx, clusterKey)
	if cluster == nil {
		return
	}
	tx.index += lostEntries
	cluster.RestoredAt, cluster.RestoredIndex = max(now, structs.Time(tx.Epoch())+1), tx.index
	cluster.IndexOffset += lostEntries
	clusters.put(tx, cluster)
	f.published.Store(tx.share())
}
