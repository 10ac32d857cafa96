package store

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestOnlyALeadersCommandsAreOverlapped(t *testing.T) {
	t.Parallel()
	s, leads := open(t, t.TempDir()), false
	s.Overlap(func() bool { return leads })
	wantLast := func(when string, want uint64) {
		t.Helper()
		if last, _ := s.Log.LastIndex(); last != want {
			t.Fatalf("%s, the disk has %d entries, want %d", when, last, want)
		}
	}
	appendEntries(t, s, 1, 1, 2)
	wantLast("after a follower's append", 2)
	leads = true
	testutil.Must(t, s.Log.StoreLog(&raft.Log{Index: 3, Term: 1, Type: raft.LogConfiguration}))
	wantLast("after a change of the voters", 3)

	last := uint64(3)
	for name, wait := range map[string]func() error{
		"AwaitStored":        func() error { return s.AwaitStored(last) },
		"storing a new term": func() error { return s.Votes.SetUint64([]byte("term"), 2) },
		"an uncached read":   func() error { return s.Log.GetLog(last-cachedEntries, new(raft.Log)) },
	} {
		before := last
		last += cachedEntries + 1
		s.mu.Lock() // which each write needs, so the disk hangs
		appendEntries(t, s, 1, before+1, last)
		testutil.Must(t, s.AwaitStored(before))
		testutil.Must(t, s.Log.GetLog(last, new(raft.Log)))
		wantLast("while a leader's append is under way", before)
		s.mu.Unlock()
		testutil.Must(t, wait())
		wantLast("after "+name, last)
	}
}

func TestAnOverlappedAppendThatFailsIsNeverConfirmed(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	s.Overlap(func() bool { return true })
	testutil.Must(t, s.Close()) // so that Bolt refuses
	appendEntries(t, s, 1, 1, 1)
	if err := s.AwaitStored(1); err == nil || s.Failure() == nil {
		t.Errorf("AwaitStored = %v, and the store's failure is %v", err, s.Failure())
	}
	if s.Log.StoreLog(&raft.Log{Index: 2, Term: 1}) == nil {
		t.Error("the next append succeeded")
	}
}
