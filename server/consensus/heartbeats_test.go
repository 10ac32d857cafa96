package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestOnlyTheMainGoroutineActsOnAHeartbeat(t *testing.T) {
	leader, inner := listenForRaft(t), listenForRaft(t)
	follower := orderly(inner)
	defer follower.Close()
	follower.answerHeartbeats("follower", func() uint64 { return 5 })
	follower.SetHeartbeatHandler(func(call raft.RPC) {
		t.Error("Raft's own handler ran")
		call.Respond(&raft.AppendEntriesResponse{}, nil)
	})
	beat := func(term uint64) (answer raft.AppendEntriesResponse) {
		request := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{Addr: []byte("leader")}, Term: term}
		if err := leader.AppendEntries("follower", inner.LocalAddr(), request, &answer); err != nil {
			t.Error(err)
		}
		return answer
	}

	// Nothing reads the calls yet, as while the disk is slow.
	for range 5 {
		if answer := beat(5); !answer.Success {
			t.Fatalf("a heartbeat of the present term got %+v", answer)
		}
	}
	if noted := (<-follower.Consumer()).Command.(*raft.AppendEntriesRequest); noted.Term != 5 {
		t.Errorf("the main goroutine was told of %+v", noted)
	}

	const fromMain = 77
	go func() {
		for {
			select {
			case call := <-follower.Consumer():
				call.Respond(&raft.AppendEntriesResponse{LastLog: fromMain}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	for _, term := range []uint64{4, 6} {
		if answer := beat(term); answer.LastLog != fromMain {
			t.Errorf("a heartbeat of term %d got %+v", term, answer)
		}
	}
}
