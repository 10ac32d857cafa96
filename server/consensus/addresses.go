package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/structs"
)

// addressBook tells Raft where gossip has last seen each server. Raft's own configuration
// can be put right only by a leader, and servers that have all moved could never elect one.
type addressBook struct {
	self       raft.Server
	membership Membership

	mu sync.Mutex
	// gossiped stands until changed is closed. Any node can gossip any ID, so one may have several addresses.
	gossiped map[raft.ServerID][]raft.ServerAddress
	changed  <-chan struct{}
	// failures counts each server's failed calls. After an odd number its configured address is tried, so that a wrong address in gossip cannot cut it off.
	failures map[raft.ServerID]int
}

// find returns the address at which to try a server that is configured at another, or the same, and how to report that it failed.
func (b *addressBook) find(id raft.ServerID, configured raft.ServerAddress) (address raft.ServerAddress, failed func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refresh()
	address, failures := configured, b.failures[id]
	if heard := b.gossiped[id]; failures%2 == 0 && len(heard) > 0 {
		address = heard[failures/2%len(heard)]
	}
	if address == b.self.Address && id != b.self.ID {
		address = nowhere(id) // this server has taken its address
	}
	return address, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.failures[id] = max(b.failures[id], failures+1)
	}
}

func (b *addressBook) refresh() {
	select {
	case <-b.changed:
	default:
		if b.gossiped != nil {
			return
		}
	}
	b.changed, b.gossiped = b.membership.Changed(), map[raft.ServerID][]raft.ServerAddress{}
	for _, m := range b.membership.Members() {
		if id := raft.ServerID(m.ID); m.Server != nil && m.Status == structs.MemberAlive {
			b.gossiped[id] = append(b.gossiped[id], raft.ServerAddress(m.ServerAddress()))
		}
	}
}

// nowhere is the address of a server whose last one is now another's. It cannot be dialled.
func nowhere(id raft.ServerID) raft.ServerAddress { return raft.ServerAddress("moved-" + id) }

// followingTransport sends each call to where its server is now, and refuses an answer from
// any other, whose vote or copy would otherwise count twice.
type followingTransport struct {
	networkTransport
	book *addressBook
}

// call takes an answer without an ID, as that to a heartbeat is from an earlier build.
func (t followingTransport) call(id raft.ServerID, target raft.ServerAddress, answer *raft.RPCHeader, send func(raft.ServerAddress) error) error {
	address, failed := t.book.find(id, target)
	err := send(address)
	if err == nil && len(answer.ID) > 0 && raft.ServerID(answer.ID) != id {
		err = fmt.Errorf("server %s has moved, and server %s is at its address", id, answer.ID)
	}
	if err != nil {
		failed()
	}
	return err
}

// pastStaleConnections repeats a call that fails, unless it had to dial or has timed out. Raft's pool may hold connections to a server that has
// since restarted, and Raft asks for a vote only once in an election.
func pastStaleConnections(send func(raft.ServerAddress) error) func(raft.ServerAddress) error {
	return func(at raft.ServerAddress) error {
		for try, began := 0, time.Now(); ; try++ {
			err := send(at)
			op, _ := errors.AsType[*net.OpError](err)
			if err == nil || op != nil && op.Op == "dial" || try == transportPool || time.Since(began) >= transportTimeout {
				return err
			}
		}
	}
}

// AppendEntriesPipeline needs no check, since Raft opens one only just after a call that succeeded.
func (t followingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	address, _ := t.book.find(id, target)
	return t.networkTransport.AppendEntriesPipeline(id, address)
}

func (t followingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	return t.call(id, target, &resp.RPCHeader, func(at raft.ServerAddress) error { return t.networkTransport.AppendEntries(id, at, req, resp) })
}

func (t followingTransport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return t.call(id, target, &resp.RPCHeader, pastStaleConnections(func(at raft.ServerAddress) error { return t.networkTransport.RequestVote(id, at, req, resp) }))
}

func (t followingTransport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.call(id, target, &resp.RPCHeader, pastStaleConnections(func(at raft.ServerAddress) error { return t.networkTransport.RequestPreVote(id, at, req, resp) }))
}

func (t followingTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	return t.call(id, target, &resp.RPCHeader, func(at raft.ServerAddress) error { return t.networkTransport.InstallSnapshot(id, at, req, resp, state) })
}

func (t followingTransport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.call(id, target, &resp.RPCHeader, func(at raft.ServerAddress) error { return t.networkTransport.TimeoutNow(id, at, req, resp) })
}

// moveTimeout ends the wait below, since the change itself may need that server's answer.
const moveTimeout = time.Second

// moves keeps a server's answers from Raft while its address is changed there. Raft reads its
// record of the server for each answer, without the lock under which it rewrites that.
type moves struct{ current atomic.Pointer[move] }

type move struct {
	id   raft.ServerID
	over <-chan struct{}
}

// begin must be followed by end, before the next.
func (m *moves) begin(id raft.ServerID) (end func()) {
	moving, end := context.WithTimeout(context.Background(), moveTimeout)
	m.current.Store(&move{id, moving.Done()})
	return end
}

func (m *moves) await(id raft.ServerID) {
	if current := m.current.Load(); current != nil && current.id == id {
		<-current.over
	}
}
