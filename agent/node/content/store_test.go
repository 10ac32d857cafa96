package content_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-cluster/muster/agent/node/content"
)

// shelf is a store with room for two entries.
type shelf struct {
	*testing.T
	*content.Store
	dir   string
	fills atomic.Int32
}

const entryBytes = 1 << 20

func newShelf(t *testing.T) *shelf {
	t.Parallel()
	s := &shelf{T: t, dir: t.TempDir()}
	s.open()
	return s
}

func (s *shelf) open() {
	var err error
	if s.Store, err = content.Open(s.dir, entryBytes*5/2); err != nil {
		s.Fatal(err)
	}
}

// get holds each entry under its own key.
func (s *shelf) get(key string) {
	dir, err := s.Get(s.Context(), key, key, "", func(_ context.Context, dir string) error {
		s.fills.Add(1)
		path := filepath.Join(dir, "file")
		return errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, entryBytes))
	})
	if _, statErr := os.Stat(filepath.Join(dir, "file")); err != nil || statErr != nil {
		s.Errorf("get %s: %v, %v", key, err, statErr)
	}
}

func (s *shelf) wantAfterCollection(urgent bool, want string) {
	s.Helper()
	err := s.Collect(urgent)
	entries, _ := os.ReadDir(s.dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || strings.Join(got, "") != want {
		s.Errorf("it has %q, %v; want %q", got, err, want)
	}
}

func TestFillsAnEntryOnceEvenAcrossRestarts(t *testing.T) {
	s := newShelf(t)
	broken := errors.New("broken")
	if _, err := s.Get(t.Context(), "a", "a", "", func(context.Context, string) error { return broken }); !errors.Is(err, broken) {
		t.Fatal(err)
	}
	s.wantAfterCollection(false, "")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { s.get("a") })
	}
	callers.Wait()
	s.open()
	if s.get("a"); s.fills.Load() != 1 {
		t.Errorf("it was filled %d times", s.fills.Load())
	}
}

func TestASlowHostHoldsUpNoOther(t *testing.T) {
	s := newShelf(t)
	var begun, ended sync.WaitGroup
	slow := make(chan struct{})
	for key := range strings.SplitSeq("abcdefgh", "") {
		begun.Add(1)
		ended.Go(func() {
			if _, err := s.Get(t.Context(), key, key, "slow", func(context.Context, string) error { begun.Done(); <-slow; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	begun.Wait()
	s.get("a")
	s.get("z")
	close(slow)
	ended.Wait()
	s.get("a") // it still has the file of the first to finish
}

func TestCollectsOnlyWhatIsNotHeldOldestFirst(t *testing.T) {
	s := newShelf(t)
	for _, key := range []string{"a", "b", "c"} {
		s.get(key)
	}
	s.wantAfterCollection(true, "abc")
	s.Release("c")
	s.Release("b")
	s.wantAfterCollection(false, "ab")
	s.wantAfterCollection(true, "a")
}
