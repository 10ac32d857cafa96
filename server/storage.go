package server

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	logFile       = "raft.db"
	keptSnapshots = 2
	// cachedEntries are served to followers without reading the disk.
	cachedEntries = 2 * maxBatch
)

// storage is where Raft keeps its log, its votes and its snapshots.
type storage struct {
	log       raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	close     func() error
}

func openStorage(dir string, logger hclog.Logger) (*storage, error) {
	if dir == "" {
		store := raft.NewInmemStore()
		return &storage{log: store, stable: store, snapshots: raft.NewInmemSnapshotStore(), close: func() error { return nil }}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
	if err != nil {
		return nil, fmt.Errorf("open the snapshots in %s: %w", dir, err)
	}
	path := filepath.Join(dir, logFile)
	store, err := raftboltdb.New(raftboltdb.Options{
		Path: path, MsgpackUseNewTimeFormat: true,
		// The freelist is rebuilt at start rather than written at each commit.
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, fmt.Errorf("open the Raft log %s: %w", path, err)
	}
	cache, err := raft.NewLogCache(cachedEntries, store)
	if err != nil {
		store.Close()
		return nil, err
	}
	return &storage{log: cache, stable: store, snapshots: snapshots, close: store.Close}, nil
}
