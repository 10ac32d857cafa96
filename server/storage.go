package server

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

func (s *storage) close() error { return s.Close() }

// trouble says why the log cannot be written, or is nil.
func (s *storage) trouble() error { return s.Condition().Err }

// logStorage tells the operator when the disk stops and starts to work.
func (s *Server) logStorage(ctx context.Context) {
	for condition := s.storage.Condition(); ; {
		select {
		case <-condition.Over:
		case <-ctx.Done():
			return
		}
		if condition = s.storage.Condition(); condition.Err == nil {
			s.log.Info("the disk works again, so this server returns to Raft")
		} else if s.storage.Failure() == nil {
			s.log.Error("this server stays out of Raft until it can write", "error", condition.Err)
		}
	}
}

// notLeading answers a call that needs the leader. If this is the only server, waiting for another is no use.
func (s *Server) notLeading() error {
	if s.storage.trouble() != nil && !s.HasOtherVoters() {
		return structs.Errorf(structs.Unavailable,
			"No cluster leader: the disk of the only server is full or has stalled; see its log. A write that was under way may yet take effect")
	}
	return s.redirect()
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
