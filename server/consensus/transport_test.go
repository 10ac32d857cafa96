package consensus

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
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

	if <-follower.missed.C; follower.lastBeat.Load().leader != "leader" {
		t.Errorf("once the heartbeats had ceased, the last was %+v", follower.lastBeat.Load())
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

func listenForRaft(t *testing.T) *raft.NetworkTransport {
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, time.Minute, io.Discard)
	testutil.Must(t, err)
	t.Cleanup(func() { transport.Close() })
	return transport
}

func TestABatchIsCutToItsSize(t *testing.T) {
	large := make([]byte, maxBatchBytes+1)
	for name, tc := range map[string]struct {
		sizes []int
		want  int
	}{
		"a heartbeat":         {nil, 0},
		"exactly the size":    {[]int{maxBatchBytes - 1, 1}, 2},
		"a byte more":         {[]int{maxBatchBytes - 1, 1, 1}, 2},
		"one that is too big": {[]int{maxBatchBytes + 1, 1}, 1},
	} {
		request := &raft.AppendEntriesRequest{}
		for _, size := range tc.sizes {
			request.Entries = append(request.Entries, &raft.Log{Data: large[:size]})
		}
		if trim(request); len(request.Entries) != tc.want {
			t.Errorf("%s: %d entries are left, want %d", name, len(request.Entries), tc.want)
		}
	}
}

func answeringFollower(t *testing.T) *raft.NetworkTransport {
	follower := listenForRaft(t)
	go func() {
		for {
			select {
			case call := <-follower.Consumer():
				call.Respond(&raft.AppendEntriesResponse{Term: 2}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	return follower
}

func TestAnAnswerWaitsForTheLeadersOwnDisk(t *testing.T) {
	follower, asked, outcomes := answeringFollower(t), make(chan uint64, 1), make(chan error, 1)
	leader := draining(listenForRaft(t), func(index uint64) error {
		asked <- index
		return <-outcomes
	})
	request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1, Entries: []*raft.Log{{Index: 2}, {Index: 3}}}
	outcomes <- io.ErrShortWrite
	if err := leader.AppendEntries("follower", follower.LocalAddr(), request, new(raft.AppendEntriesResponse)); err == nil || <-asked != 3 {
		t.Fatalf("though the leader could not store the entries, the call returned %v", err)
	}

	pipeline, err := leader.AppendEntriesPipeline("follower", follower.LocalAddr())
	testutil.Must(t, err)
	defer pipeline.Close()
	_, err = pipeline.AppendEntries(request, new(raft.AppendEntriesResponse))
	testutil.Must(t, err)
	select {
	case <-asked:
	case <-pipeline.Consumer():
		t.Fatal("Raft got the answer at once")
	}
	if len(pipeline.Consumer()) > 0 {
		t.Fatal("Raft got the answer before the entries were stored")
	}
	outcomes <- nil
	<-pipeline.Consumer()
}

func TestAPipelineThatNobodyReadsEndsRatherThanJams(t *testing.T) {
	leader, follower := listenForRaft(t), answeringFollower(t)
	pipeline, err := draining(leader, func(uint64) error { return nil }).AppendEntriesPipeline("follower", follower.LocalAddr())
	testutil.Must(t, err)
	defer pipeline.Close()
	failed := make(chan struct{})
	go func() {
		defer close(failed)
		for err := error(nil); err == nil; {
			_, err = pipeline.AppendEntries(&raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1, Entries: []*raft.Log{{Index: 2}}}, new(raft.AppendEntriesResponse))
		}
	}()
	select {
	case <-failed:
	case <-time.After(time.Minute):
		t.Fatal("a send is stuck")
	}
	if first := <-pipeline.Consumer(); first.Response().Term != 2 {
		t.Errorf("the first answer is %+v", first.Response())
	}
}
