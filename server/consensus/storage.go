package consensus

import (
	"context"
	"net"

	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

// storage is where Raft keeps its log, its votes and its snapshots.
type storage struct{ *store.Store }

func openStorage(dir string) (*storage, error) {
	if dir == "" {
		return &storage{store.InMemory()}, nil
	}
	opened, err := store.Open(dir)
	return &storage{opened}, err
}

// trouble says why the log cannot be written, or is nil.
func (s *storage) trouble() error { return s.Condition().Err }

// logStorage tells the operator when the disk stops and starts to work.
func (n *Node) logStorage(ctx context.Context) {
	for condition := n.storage.Condition(); ; {
		select {
		case <-condition.Over:
		case <-ctx.Done():
			return
		}
		if condition = n.storage.Condition(); condition.Err == nil {
			n.Log.Info("the disk works again, so this server returns to Raft")
		} else if n.storage.Failure() == nil {
			n.Log.Error("this server stays out of Raft until it can write", "error", condition.Err)
		}
	}
}

// NotLeading answers a call that needs the leader. If this is the only server, waiting for another is no use.
func (n *Node) NotLeading() error {
	if n.storage.trouble() != nil && !n.HasOtherVoters() {
		return structs.Errorf(structs.Unavailable,
			"No cluster leader: the disk of the only server is full or has stalled; see its log. A write that was under way may yet take effect")
	}
	return n.Redirect()
}

// storageConn is a connection of Raft's that breaks while the log cannot be written.
// Raft sends heartbeats whatever its disk does, so the others would never elect a leader that works.
type storageConn struct {
	net.Conn
	storage *storage
}

func (c storageConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if trouble := c.storage.trouble(); trouble != nil {
		return 0, trouble
	}
	return n, err
}

func (c storageConn) Write(p []byte) (int, error) {
	if trouble := c.storage.trouble(); trouble != nil {
		return 0, trouble
	}
	return c.Conn.Write(p)
}
