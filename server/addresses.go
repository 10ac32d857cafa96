package server

import (
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/structs"
)

// addressBook tells Raft where gossip has last seen each server. Raft's own configuration
// can be put right only by a leader, and servers that have all moved could never elect one.
type addressBook struct {
	self       raft.Server
	membership Membership

	mu sync.Mutex
	// byID stands until changed is closed.
	byID    map[raft.ServerID]raft.ServerAddress
	changed <-chan struct{}
}

// find returns the address at which to try a server that is configured at another, or the same.
func (b *addressBook) find(id raft.ServerID, configured raft.ServerAddress) raft.ServerAddress {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.changed:
		b.byID = nil
	default:
	}
	if b.byID == nil {
		b.changed, b.byID = b.membership.Changed(), map[raft.ServerID]raft.ServerAddress{}
		for _, m := range b.membership.Members() {
			if m.Server != nil && m.Status == structs.MemberAlive {
				b.byID[raft.ServerID(m.ID)] = raft.ServerAddress(m.ServerAddress())
			}
		}
	}
	address, known := b.byID[id]
	if !known {
		address = configured
	}
	if address == b.self.Address && id != b.self.ID {
		return nowhere(id) // this server has taken its address
	}
	return address
}

// nowhere is the address of a server whose last one is now another's. It cannot be dialled.
func nowhere(id raft.ServerID) raft.ServerAddress { return raft.ServerAddress("moved-" + id) }

// followingTransport sends each call to where its server is now, and refuses an answer from
// any other, whose vote or copy would otherwise count twice.
type followingTransport struct {
	networkTransport
	book *addressBook
}

// answeredBy takes an answer without an ID, as that to a heartbeat is from an earlier build.
func answeredBy(id raft.ServerID, header *raft.RPCHeader, err error) error {
	if err == nil && len(header.ID) > 0 && raft.ServerID(header.ID) != id {
		return fmt.Errorf("server %s has moved, and server %s is at its address", id, header.ID)
	}
	return err
}

func (t followingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	return answeredBy(id, &resp.RPCHeader, t.networkTransport.AppendEntries(id, t.book.find(id, target), req, resp))
}

// AppendEntriesPipeline needs no check, since Raft opens one only just after a call that succeeded.
func (t followingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	return t.networkTransport.AppendEntriesPipeline(id, t.book.find(id, target))
}

func (t followingTransport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return answeredBy(id, &resp.RPCHeader, t.networkTransport.RequestVote(id, t.book.find(id, target), req, resp))
}

func (t followingTransport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return answeredBy(id, &resp.RPCHeader, t.networkTransport.RequestPreVote(id, t.book.find(id, target), req, resp))
}

func (t followingTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	return answeredBy(id, &resp.RPCHeader, t.networkTransport.InstallSnapshot(id, t.book.find(id, target), req, resp, state))
}

func (t followingTransport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.networkTransport.TimeoutNow(id, t.book.find(id, target), req, resp)
}
