package consensus

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func boundLogUntil(t *testing.T, n *Node, holds func() bool) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		defer stop()
		for !holds() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	})
	n.boundLog(ctx)
	waiting.Wait()
}

func TestALogOfFewLargeEntriesIsCompacted(t *testing.T) {
	compaction := DefaultCompaction
	compaction.Interval, compaction.MaxBytes = 10*time.Millisecond, 4<<20
	n := leadAlone(t, compaction, structs.Format1)
	for range 24 {
		if _, err := Propose(t.Context(), n, fsm.ApplyKV, fsm.Header{}, &wire.KVOp{Verb: wire.KVSet, Key: "state", Value: make([]byte, 256<<10)}); err != nil {
			t.Fatal(err)
		}
	}
	before, bytes := n.storage.LogSize()
	if bytes < 6<<20 {
		t.Fatalf("the log has %d entries in %d bytes", before, bytes)
	}

	boundLogUntil(t, n, func() bool {
		_, bytes := n.storage.LogSize()
		return bytes <= compaction.MaxBytes
	})
	if after, bytes := n.storage.LogSize(); after != before/4 || bytes > compaction.MaxBytes {
		t.Errorf("of %d entries, %d are left in %d bytes", before, after, bytes)
	}
	if got := n.raft.ReloadableConfig().TrailingLogs; got != compaction.TrailingLogs {
		t.Errorf("from now on %d entries would stay", got)
	}
}

func TestALargerStateTakesFewerSnapshotsUnlessAThresholdIsGiven(t *testing.T) {
	const keys = 3 * 20_000
	compaction := DefaultCompaction
	compaction.Interval = 10 * time.Millisecond
	n := leadAlone(t, compaction, structs.Format2)
	expect := func(about uint64) {
		t.Helper()
		holds := func() bool { return n.settings.load().SnapshotThreshold/10 == about/10 }
		if boundLogUntil(t, n, holds); !holds() {
			t.Errorf("%d entries make a snapshot due, want about %d", n.settings.load().SnapshotThreshold, about)
		}
	}
	expect(16384)
	for first := 0; first < keys; first += 100 {
		txn := &wire.Txn{}
		for key := first; key < first+100; key++ {
			txn.Ops = append(txn.Ops, wire.TxnOp{KV: &wire.KVOp{Verb: wire.KVSet, Key: strconv.Itoa(key)}})
		}
		_, err := Propose(t.Context(), n, fsm.ApplyTxn, fsm.Header{}, txn)
		testutil.Must(t, err)
	}
	expect(20_000)
	n.cfg.Threshold = 100
	expect(100)
}
