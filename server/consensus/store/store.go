// Package store keeps Raft's log, votes and snapshots.
//
// Raft trusts its stores, and panics or loses its place when one fails. So all that
// is stored here has a checksum. A write that finds no room waits for some, and any other fault ends Run.
// The caller must keep the server out of Raft for as long as Condition has an error.
package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

const (
	logFile     = "raft.db"
	snapshotDir = "snapshots"
	// cachedEntries are served to followers without reading the disk.
	cachedEntries = 1024
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Store is all that Raft keeps.
type Store struct {
	Log       raft.LogStore
	Votes     raft.StableStore
	Snapshots raft.SnapshotStore
	// LogSize returns what the log takes of the disk, without the room that is free for reuse.
	LogSize func() (entries uint64, bytes int64)
	// Reserve allocates the room that the log and the next snapshot need. It reports whether the log is short of that, and should be compacted.
	Reserve func() (cramped bool)
	*health

	retentions *retentions
	close      func() error
}

// InMemory returns a store that nothing outlives.
func InMemory() *Store {
	log, retentions := raft.NewInmemStore(), newRetentions()
	return &Store{
		Log: log, Votes: log, Snapshots: raft.NewInmemSnapshotStore(), LogSize: func() (uint64, int64) { return 0, 0 },
		Reserve: func() bool { return false }, health: newHealth(""), retentions: retentions, close: func() error { return nil },
	}
}

// Exists reports whether a store has been made in dir.
func Exists(dir string) bool {
	_, noLog := os.Stat(filepath.Join(dir, logFile))
	_, noSnapshots := os.Stat(filepath.Join(dir, snapshotDir))
	return !errors.Is(noLog, fs.ErrNotExist) || !errors.Is(noSnapshots, fs.ErrNotExist)
}

// Open checks the whole of the store in dir, or makes a new one. The caller keeps other processes out.
func Open(dir string) (*Store, error) {
	path := filepath.Join(dir, logFile)
	if !Exists(dir) {
		if err := createLog(path, &head{First: 1}, func(raft.LogStore) error { return nil }); err != nil {
			return nil, fmt.Errorf("create the Raft log %s: %w", path, err)
		}
	}
	health, retentions := newHealth(dir), newRetentions()
	snapshots, err := openSnapshots(filepath.Join(dir, snapshotDir), health)
	if err != nil {
		return nil, err
	}
	log, err := openLog(path, health, retentions, snapshots)
	if err != nil {
		return nil, err
	}
	cache, _ := raft.NewLogCache(cachedEntries, log) // only a size of 0 fails
	reserve := func() bool {
		defer snapshots.reserve()
		return log.reserve()
	}
	return &Store{Log: cache, Votes: log, Snapshots: snapshots, LogSize: log.size, Reserve: reserve, health: health, retentions: retentions, close: log.close}, nil
}

// Close releases the files, once Raft has shut down.
func (s *Store) Close() error { return s.close() }

// publish gives a finished file its name, for good.
func publish(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}
