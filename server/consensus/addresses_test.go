package consensus

import (
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/structs"
)

type gossiped struct {
	Membership
	members []structs.Member
}

func (r gossiped) Members() []structs.Member { return r.members }
func (gossiped) Changed() <-chan struct{}    { return nil }

func TestAServerIsFoundWhateverElseGossipsItsID(t *testing.T) {
	at := func(address string) structs.Member {
		return structs.Member{ID: "voter", Address: address, Status: structs.MemberAlive, Server: &structs.ServerInfo{Port: 8300}}
	}
	for _, truth := range []raft.ServerAddress{"10.0.0.1:8300", "10.0.0.2:8300", "10.0.0.3:8300"} {
		book := &addressBook{membership: gossiped{members: []structs.Member{at("10.0.0.2"), at("10.0.0.3")}}, failures: map[raft.ServerID]int{}}
		for range 3 {
			if address, failed := book.find("voter", "10.0.0.1:8300"); address != truth {
				failed()
			}
		}
		if address, _ := book.find("voter", "10.0.0.1:8300"); address != truth {
			t.Errorf("the server at %s is called at %s", truth, address)
		}
	}
}

// restarted has a full pool of connections that its peer has closed.
type restarted struct {
	networkTransport
	stale *int
}

func (r restarted) RequestVote(_ raft.ServerID, _ raft.ServerAddress, _ *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if *r.stale--; *r.stale >= 0 {
		return io.EOF
	}
	resp.Granted = true
	return nil
}

func TestAVoteReachesAServerThatHasRestarted(t *testing.T) {
	transport := followingTransport{restarted{stale: new(transportPool)}, &addressBook{membership: gossiped{}, failures: map[raft.ServerID]int{}}}
	var resp raft.RequestVoteResponse
	if err := transport.RequestVote("voter", "10.0.0.1:8300", &raft.RequestVoteRequest{}, &resp); err != nil || !resp.Granted {
		t.Errorf("RequestVote = %v, and the vote is granted: %t", err, resp.Granted)
	}
}
