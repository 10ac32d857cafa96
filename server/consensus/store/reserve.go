package store

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// Containers share the disk, so the room that Raft needs next is allocated to its own files
// beforehand. A file that was freed at need would be no use: a container could be quicker.
const (
	// logHeadroom is allocated beyond the end of the log.
	logHeadroom = 32 << 20
	// The next snapshot gets twice the size of the last, and snapshotHeadroom more.
	snapshotHeadroom = 8 << 20
	// No headroom is more than one in diskShare of the disk.
	diskShare = 8
	// confinedRate is how many bytes a second a log takes that cannot grow. No write is held up for more than longestPause.
	confinedRate = 16 << 20
	longestPause = 200 * time.Millisecond
	// spareName is an empty file that has that room. Like any draft, it is removed at the next start.
	spareName = "spare" + draftSuffix
)

// reservation is the room that one file has been given.
type reservation struct{ bytes atomic.Int64 }

// grow allocates what is needed and some headroom, once a quarter of that is gone. It reports whether the file has enough.
func (r *reservation) grow(path string, needed, headroom int64) bool {
	headroom = min(headroom, diskBytes(filepath.Dir(path))/diskShare)
	has, wanted := r.bytes.Load(), needed+headroom
	if has >= wanted-headroom/4 {
		return true
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer file.Close()
	got, err := allocate(file, wanted)
	r.bytes.Store(max(got, has))
	return got >= wanted-headroom/4 || errors.Is(err, errors.ErrUnsupported)
}

// reserve reports whether the log is running out of room that it can count on.
func (l *boltLog) reserve() (cramped bool) {
	// Bolt's file is sparse beyond its last page, so its length says little.
	_, used := l.size()
	stats := l.bolt.Stats()
	end := used + int64(stats.FreePageN+stats.PendingPageN)*int64(os.Getpagesize())
	hasRoom := l.reserved.grow(l.path, end, logHeadroom)
	if l.confined.Store(!hasRoom); hasRoom {
		return false
	}
	return used > max(l.reserved.bytes.Load(), end)/2
}

// pace slows the writes of a log that cannot grow, so that compaction keeps up. Raft cannot compact while a write waits for room.
func (l *boltLog) pace(batch []*raft.Log) {
	if !l.confined.Load() {
		return
	}
	bytes := 0
	for _, entry := range batch {
		bytes += len(entry.Data)
	}
	time.Sleep(min(time.Duration(bytes)*time.Second/confinedRate, longestPause))
}

// spare is the file that becomes the next snapshot.
type spare struct {
	mu sync.Mutex
	reservation
}

func (s *snapshots) reserve() {
	var last int64
	if list, _ := s.List(); len(list) > 0 {
		last = list[0].Size
	}
	s.spare.mu.Lock()
	defer s.spare.mu.Unlock()
	s.spare.grow(filepath.Join(s.dir, spareName), 2*last, snapshotHeadroom)
}

// createDraft hands the spare's room to a new snapshot.
func (s *snapshots) createDraft(dir string) (draftFile, error) {
	file, err := os.CreateTemp(dir, "*"+draftSuffix)
	if err != nil {
		return nil, err
	}
	s.spare.mu.Lock()
	defer s.spare.mu.Unlock()
	if s.spare.bytes.Swap(0) == 0 || os.Rename(filepath.Join(dir, spareName), file.Name()) != nil {
		return file, nil
	}
	file.Close()
	return os.OpenFile(file.Name(), os.O_WRONLY, 0)
}
