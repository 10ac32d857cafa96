package consensus

import (
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// Raft queues without bound. These keep the queue short enough to drain before its callers give up.
const (
	maxWritesInFlight = 8192
	maxBytesInFlight  = 64 << 20
)

var writesShed = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_raft_writes_shed_total", Help: "Writes refused because too many were in flight."})

// neverShed holds the commands that keep running work true, and the steps of a restore. Their senders pace themselves.
var neverShed = map[any]bool{
	fsm.ApplyReport: true, fsm.SyncNode: true,
	fsm.StartContainer: true, fsm.StopContainer: true, fsm.FinishMaster: true,
	fsm.Upload: true, fsm.Restore: true,
}

// sheddable reports whether a write may be refused for load. The leader's own have no Call.
func sheddable[In, Out any](command *fsm.Command[In, Out], header fsm.Header) bool {
	return header.Call != nil && !neverShed[command]
}

// inFlight counts the sheddable writes that Raft has yet to settle.
type inFlight struct{ writes, bytes *semaphore.Weighted }

func newInFlight() inFlight {
	return inFlight{semaphore.NewWeighted(maxWritesInFlight), semaphore.NewWeighted(maxBytesInFlight)}
}

// apply hands an entry to Raft unless it is shed. The caller must await the future.
func (n *Node) apply(entry []byte, sheddable bool) (raft.ApplyFuture, error) {
	if !sheddable {
		return n.raft.Apply(entry, enqueueTimeout), nil
	}
	size := int64(len(entry))
	if !n.inFlight.take(size) {
		writesShed.Inc()
		return nil, errOverloaded
	}
	return &countedFuture{n.raft.Apply(entry, enqueueTimeout), n.inFlight, size}, nil
}

var errOverloaded = structs.Errorf(structs.Overloaded, "the leader has more writes than it can store; nothing was written, so try again later")

func (f inFlight) take(size int64) bool {
	if !f.writes.TryAcquire(1) {
		return false
	}
	if !f.bytes.TryAcquire(size) {
		f.writes.Release(1)
		return false
	}
	return true
}

// countedFuture keeps a write's room until Raft has settled it, even if its caller has gone.
type countedFuture struct {
	raft.ApplyFuture
	inFlight
	size int64
}

// Error may be called only once.
func (f *countedFuture) Error() error {
	defer f.writes.Release(1)
	defer f.bytes.Release(f.size)
	return f.ApplyFuture.Error()
}
