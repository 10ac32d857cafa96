package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestLogKeepsItsRangeAcrossRestarts(t *testing.T) {
	t.Parallel()
	const long = 2*compactionStep + 10
	for name, tc := range map[string]struct {
		snapshot, hold uint64
		change         func(*testing.T, *Store)
		first, last    uint64
	}{
		"compacted":        {50, 0, func(t *testing.T, s *Store) { testutil.Must(t, s.Log.DeleteRange(1, 40)) }, 41, 100},
		"compacted wholly": {100, 0, func(t *testing.T, s *Store) { testutil.Must(t, s.Log.DeleteRange(1, 100)) }, 0, 0},
		"compacted in steps": {long, 0, func(t *testing.T, s *Store) {
			appendEntries(t, s, 1, 101, long)
			testutil.Must(t, s.Log.DeleteRange(1, long-1))
		}, long, long},
		"held for a follower": {90, 30, func(t *testing.T, s *Store) { testutil.Must(t, s.Log.DeleteRange(1, 80)) }, 30, 100},
		"cut by a new leader": {50, 0, func(t *testing.T, s *Store) { testutil.Must(t, s.Log.DeleteRange(70, 100)) }, 1, 69},
		"replaced by a new leader": {0, 0, func(t *testing.T, s *Store) {
			testutil.Must(t, s.Log.DeleteRange(1, 100))
			appendEntries(t, s, 2, 1, 3)
		}, 1, 3},
		"overtaken by a snapshot": {500, 0, func(t *testing.T, s *Store) { appendEntries(t, s, 2, 501, 502) }, 501, 502},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			appendEntries(t, s, 1, 1, 100)
			if tc.snapshot > 0 {
				testutil.Must(t, takeSnapshot(s, tc.snapshot, "state"))
			}
			if tc.hold > 0 {
				s.retentions.begin("b", tc.hold)
			}
			tc.change(t, s)
			want := contents(t, s)
			testutil.Must(t, s.Close())

			s = open(t, dir)
			first, _ := s.Log.FirstIndex()
			last, _ := s.Log.LastIndex()
			if first != tc.first || last != tc.last || contents(t, s) != want {
				t.Errorf("the log has entries %d to %d, want %d to %d, as before the restart", first, last, tc.first, tc.last)
			}
			for _, outside := range []uint64{first - 1, last + 1} {
				if err := s.Log.GetLog(outside, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
					t.Errorf("GetLog(%d) = %v", outside, err)
				}
			}
		})
	}
}

func TestHoldEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		event func(*retentions)
		held  bool
	}{
		"not during a slow snapshot": {func(hs *retentions) { hs.byFollower["b"].since = time.Now().Add(-retainLimit / 2) }, true},
		"not at a heartbeat":         {func(hs *retentions) { hs.sent("b", &raft.AppendEntriesRequest{}) }, true},
		"not while behind": {func(hs *retentions) {
			hs.sent("b", &raft.AppendEntriesRequest{PrevLogEntry: 98, LeaderCommitIndex: 99})
		}, true},
		"once caught up": {func(hs *retentions) {
			hs.sent("b", &raft.AppendEntriesRequest{PrevLogEntry: 99, LeaderCommitIndex: 99})
		}, false},
		"if the snapshot fails":     {func(hs *retentions) { hs.renew("b", false) }, false},
		"if the follower is silent": {func(hs *retentions) { hs.byFollower["b"].heard = time.Now().Add(-2 * retainIdle) }, false},
		"at its limit":              {func(hs *retentions) { hs.byFollower["b"].since = time.Now().Add(-2 * retainLimit) }, false},
	} {
		hs := newRetentions()
		hs.begin("b", 10)
		if tc.event(hs); (hs.lowest() == 10) != tc.held {
			t.Errorf("%s: the log must start by %d", name, hs.lowest())
		}
	}
}

func BenchmarkAppend64(b *testing.B) {
	s := open(b, b.TempDir())
	for next := uint64(1); b.Loop(); next += 64 {
		appendEntries(b, s, 1, next, next+63)
	}
}

// The room that is reserved for the log goes by this.
func TestALogIsNoLargerThanItsFootprint(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 150, 400, 620, 900, 1500, 2100, 4100, 9000} {
		dir := t.TempDir()
		s := open(t, dir)
		var batch []*raft.Log
		for index := range uint64(1000) {
			batch = append(batch, &raft.Log{Index: index + 1, Term: 1, Data: bytes.Repeat([]byte("x"), size)})
		}
		testutil.Must(t, s.Log.StoreLogs(batch))
		file, err := os.ReadFile(filepath.Join(dir, logFile))
		testutil.Must(t, err)
		const emptyLog = 32 << 10
		if _, counted := s.LogSize(); int64(len(bytes.TrimRight(file, "\x00"))) > counted+emptyLog {
			t.Errorf("entries of %d bytes take %d, and count for %d", size, len(bytes.TrimRight(file, "\x00")), counted)
		}
	}
}
