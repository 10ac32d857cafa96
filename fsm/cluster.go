package fsm

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

const clusterKey = "cluster"

var clusters = newTable("cluster", func(*structs.Cluster) string { return clusterKey }, nil)

// Establish creates the cluster's first records, or later raises its format version.
var Establish = newCommand(1, "establish the cluster", 1, func(tx *tx, in *structs.Cluster) (structs.None, error) {
	cluster := clusters.edit(tx, clusterKey)
	if cluster == nil {
		cluster = &structs.Cluster{ID: in.ID, CreatedAt: tx.now}
		createDefaultQueue(tx)
		establishRights(tx)
	}
	before := cluster.Format
	cluster.Format = max(before, in.Format)
	clusters.put(tx, cluster)
	migrate(tx, before)
	return structs.None{}, nil
})

// NoteHandOver records that the leader is about to give way, since the nodes cannot reach it.
var NoteHandOver = newCommand(100, "note a hand-over", structs.Format2, func(tx *tx, _ *structs.None) (structs.None, error) {
	cluster := clusters.edit(tx, clusterKey)
	cluster.HandedOverAt = tx.now
	clusters.put(tx, cluster)
	return structs.None{}, nil
})

// Cluster returns the cluster's record, or nil before the first leader has written it.
func (s *State) Cluster() *structs.Cluster { return clusters.get(s, clusterKey) }

// settled is Cluster, with zero values in place of nil.
func (s *State) settled() *structs.Cluster { return cmp.Or(s.Cluster(), &unsettled) }

var unsettled structs.Cluster

// Epoch names the history that the state belongs to. A restore begins another. It is 0 before there is a cluster.
func (s *State) Epoch() uint64 { return uint64(cmp.Or(s.settled().RestoredAt, s.settled().CreatedAt)) }

// Format returns the version that every server is known to understand.
func (s *State) Format() int {
	if cluster := s.Cluster(); cluster != nil {
		return cluster.Format
	}
	return 1
}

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
