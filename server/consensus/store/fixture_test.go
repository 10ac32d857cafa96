package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
)

var servers = raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "127.0.0.1:8300"}}}

func random(t *testing.T) *rand.Rand {
	return rand.New(rand.NewPCG(testutil.Seed(t), 0))
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, s.Close()) })
	return s
}

// run returns once Run is in progress, with a channel for its result.
func run(t *testing.T, h *health) (ended <-chan error, stop func()) {
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error, 1)
	h.running.Store(true)
	go func() { result <- h.Run(ctx) }()
	return result, stop
}

// inBackground runs call as one of Raft's goroutines.
func inBackground(call func() error) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- call() }()
	return outcome
}

// appendEntries stores entries of many sizes, some of them larger than a page.
func appendEntries(t testing.TB, s *Store, term, from, to uint64) {
	t.Helper()
	var batch []*raft.Log
	for index := from; index <= to; index++ {
		size := index % 20
		if index%97 == 0 {
			size = 600
		}
		batch = append(batch, &raft.Log{Index: index, Term: term, Data: bytes.Repeat(fmt.Appendf(nil, "entry %d;", index), int(size))})
	}
	testutil.Must(t, s.Log.StoreLogs(batch))
}

// takeSnapshot does as Raft does.
func takeSnapshot(s *Store, index uint64, state string) error {
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, 1, servers, 1, nil)
	if err != nil {
		return err
	}
	for line := range strings.Lines(state) {
		if _, err := io.WriteString(sink, line); err != nil {
			_ = sink.Cancel()
			return err
		}
	}
	return sink.Close()
}

// contents is all that Raft can read from a store.
func contents(t *testing.T, s *Store) string {
	t.Helper()
	var text strings.Builder
	term, _ := s.Votes.GetUint64([]byte("term"))
	vote, _ := s.Votes.Get([]byte("vote"))
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	fmt.Fprintln(&text, term, string(vote), first, last)
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		testutil.Must(t, s.Log.GetLog(index, &entry))
		fmt.Fprintln(&text, entry.Index, entry.Term, entry.Type, string(entry.Data))
	}
	list, _ := s.Snapshots.List()
	for _, listed := range list {
		meta, state, err := s.Snapshots.Open(listed.ID)
		testutil.Must(t, err)
		fmt.Fprintln(&text, *listed, *meta)
		_, err = io.Copy(&text, state)
		testutil.Must(t, err)
		testutil.Must(t, state.Close())
	}
	return text.String()
}

// usedStore returns the directory of a closed store that has been compacted, and its contents.
func usedStore(t *testing.T) (dir, want string) {
	dir = t.TempDir()
	s := open(t, dir)
	testutil.Must(t, s.Votes.SetUint64([]byte("term"), 7))
	testutil.Must(t, s.Votes.Set([]byte("vote"), []byte("a")))
	appendEntries(t, s, 1, 1, 60)
	testutil.Must(t, takeSnapshot(s, 50, "the state\n"))
	testutil.Must(t, s.Log.DeleteRange(1, 40))
	appendEntries(t, s, 7, 61, 200)
	appendEntries(t, s, 7, 201, 203)
	want = contents(t, s)
	testutil.Must(t, s.Close())
	return dir, want
}
