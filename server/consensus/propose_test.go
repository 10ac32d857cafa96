package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func leadAlone(t *testing.T, compaction Compaction, format int) *Node {
	listener := testutil.Listen(t)
	n, err := New(Config{NodeID: "s", Listener: listener, Dir: t.TempDir(), Tuning: Tuning{Compaction: compaction}, Logger: slog.New(slog.DiscardHandler)})
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, errors.Join(n.raft.Shutdown().Error(), n.storage.Close())) })
	self := raft.Server{ID: "s", Address: raft.ServerAddress(listener.Addr().String())}
	testutil.Must(t, n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error())
	<-n.raft.LeaderCh()
	_, err = Propose(t.Context(), n, fsm.Establish, fsm.Header{}, &structs.Cluster{ID: "c", Format: format})
	testutil.Must(t, err)
	return n
}

// holdEntries keeps entries from Raft until release.
func holdEntries(n *Node) (release func()) {
	released := make(chan struct{})
	n.proposer.apply = func(entry []byte, _ time.Duration) raft.ApplyFuture {
		<-released
		return n.raft.Apply(entry, 0)
	}
	return func() { close(released) }
}

// abandon proposes a write, and does not wait for it.
func abandon(n *Node, header fsm.Header, op wire.KVOp) error {
	gone, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := Propose(gone, n, fsm.ApplyKV, header, &op); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func TestWritesThatWaitShareEntriesAndKeepTheirOrder(t *testing.T) {
	const writes = 40
	for format, wantEntries := range map[int]uint64{structs.Format1: writes + 1, structs.Format2: eagerEntries + 3} {
		n := leadAlone(t, DefaultCompaction, format)
		before, release := n.LastIndex(), holdEntries(n)
		for i := range writes {
			op := wire.KVOp{Verb: wire.KVSet, Key: fmt.Sprint(100 + i)}
			if i == writes-1 {
				op.Value = make([]byte, fullBatch)
			}
			testutil.Must(t, abandon(n, fsm.Header{}, op))
		}
		release()
		_, err := Propose(t.Context(), n, fsm.ApplyKV, fsm.Header{}, &wire.KVOp{Verb: wire.KVSet, Key: "last"})
		testutil.Must(t, err)
		keys := n.FSM.State().KV(&wire.KVQuery{Prefix: true})
		if entries := n.LastIndex() - before; len(keys) != writes+1 || entries != wantEntries {
			t.Fatalf("format %d: %d keys were written in %d entries", format, len(keys), entries)
		}
		for i, key := range keys {
			if want := before + 1 + uint64(i); key.ModifyIndex != want {
				t.Errorf("format %d: key %s has index %d, want %d", format, key.Key, key.ModifyIndex, want)
			}
		}
	}
}

func TestEachWriteOfABatchGetsItsOwnResult(t *testing.T) {
	n := leadAlone(t, DefaultCompaction, structs.Format2)
	var writers sync.WaitGroup
	for i := range 200 {
		writers.Go(func() {
			op := &wire.KVOp{Verb: wire.KVCAS, Key: fmt.Sprint(i), Index: uint64(i % 2)}
			if written, err := Propose(t.Context(), n, fsm.ApplyKV, fsm.Header{}, op); err != nil || written != (op.Index == 0) {
				t.Errorf("a new key with the index %d: %t, %v", op.Index, written, err)
			}
		})
	}
	writers.Wait()
}

func TestCallersWritesAreShedUntilRaftHasSettledOthers(t *testing.T) {
	n := leadAlone(t, DefaultCompaction, structs.Format2)
	release, op := holdEntries(n), wire.KVOp{Verb: wire.KVSet, Key: "a"}
	header := fsm.Header{Call: &structs.CallID{Caller: "c"}}
	for range maxWritesInFlight {
		testutil.Must(t, abandon(n, header, op))
	}
	if err, own := abandon(n, header, op), abandon(n, fsm.Header{}, op); !errors.Is(err, errOverloaded) || own != nil {
		t.Errorf("past the limit a caller's write got %v, and the leader's own %v", err, own)
	}
	release()
	for _, header := range []fsm.Header{{}, header} {
		_, err := Propose(t.Context(), n, fsm.ApplyKV, header, &op)
		testutil.Must(t, err)
	}
}

func TestATakeOverComesAfterWhatTheLastTermProposed(t *testing.T) {
	n := leadAlone(t, DefaultCompaction, structs.Format2)
	release := holdEntries(n)
	for i := range eagerEntries + 1 {
		testutil.Must(t, abandon(n, fsm.Header{}, wire.KVOp{Verb: wire.KVSet, Key: fmt.Sprint(i)}))
	}
	release()
	testutil.Must(t, (&Term{Node: n, Ctx: t.Context()}).takeOver())
	if keys := n.FSM.State().KV(&wire.KVQuery{Prefix: true}); len(keys) != eagerEntries+1 {
		t.Errorf("the new term sees %d keys", len(keys))
	}
}
