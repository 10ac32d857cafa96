// Package store keeps Raft's log, votes and snapshots.
//
// Raft trusts its stores, and panics or loses its place when one fails. So all that
// is stored here has a checksum. A write that finds no room waits for some, and any other fault ends Run.
// The caller must keep the server out of Raft for as long as Condition has an error.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
)

const (
	logFile     = "raft.db"
	snapshotDir = "snapshots"
	// cachedEntries are served to followers without reading the disk.
	cachedEntries = 256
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
	// Appended is raised when entries have been stored.
	Appended dirty.Signal
	// Overlap lets appends return before they are stored, whenever needsFollower says that this server leads and is no quorum alone.
	// The caller must then pass no follower's answer to Raft until AwaitStored has returned nil for the last index in it.
	Overlap     func(needsFollower func() bool)
	AwaitStored func(index uint64) error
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
		Overlap: func(func() bool) {}, AwaitStored: func(uint64) error { return nil },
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
	return &Store{
		Log: cache, Votes: log, Snapshots: snapshots, LogSize: log.size, Reserve: reserve, Appended: log.appended, health: health, retentions: retentions, close: log.close,
		Overlap: func(needsFollower func() bool) { log.needsFollower.Store(&needsFollower) }, AwaitStored: log.awaitStored,
	}, nil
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

func checksumOf(entry *raft.Log) []byte {
	fields := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, boltfile.Checksum(append(fields, byte(entry.Type)), entry.Data))
}

// sealed returns copies that have their checksums as their extensions. Those never leave this server.
func sealed(batch []*raft.Log) []*raft.Log {
	copies := make([]*raft.Log, len(batch))
	for i, entry := range batch {
		copies[i] = &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data, Extensions: checksumOf(entry)}
	}
	return copies
}

func unseal(index uint64, stored *raft.Log) (raft.Log, error) {
	if stored.Index != index || !bytes.Equal(stored.Extensions, checksumOf(stored)) {
		return raft.Log{}, badEntry(index)
	}
	return raft.Log{Index: index, Term: stored.Term, Type: stored.Type, Data: stored.Data}, nil
}

func badEntry(index uint64) error {
	return fmt.Errorf("entry %d is missing, or does not match its checksum", index)
}

// footprint is at least what an entry takes of the file. Bolt fills half a page, with two entries at least, and takes whole pages.
func footprint(entry *raft.Log) uint32 {
	const overhead = 128 // its encoding, its key, and its share of the pages above
	size, page := uint32(len(entry.Data))+overhead, uint32(os.Getpagesize())
	together := max(page/2/size, 2)
	return (together*size + page - 1) / page * page / together * 33 / 32
}

var (
	headKey    = []byte("head")
	errBadHead = errors.New("its record of the term and the vote is missing, or does not match its checksum")
)

// head is all that is stored beside the entries. It is one sealed value, so that no part can go missing unnoticed.
type head struct {
	// Serial rises with each write of the head.
	Serial uint64 `codec:"serial"`
	// Invariant: the log has every entry from First to its last, and a snapshot has all before First. Any
	// before First are left over from a compaction that was cut off.
	First uint64 `codec:"first"`
	// Terms and Values are Raft's stable store.
	Terms  map[string]uint64 `codec:"terms"`
	Values map[string][]byte `codec:"values"`
}

func putHead(to raft.StableStore, h *head) error {
	body, err := structs.Stored.Marshal(h)
	if err != nil {
		return err
	}
	return to.Set(headKey, boltfile.Seal(headKey, body))
}

func getHead(from raft.StableStore) (*head, error) {
	record, _ := from.Get(headKey) // a missing one is not sealed either
	body, ok := boltfile.Unseal(headKey, record)
	if !ok {
		return nil, errBadHead
	}
	h := new(head)
	return h, structs.Stored.Unmarshal(body, h)
}
