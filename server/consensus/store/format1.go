package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/structs"
)

// The log of format 1 is a Bolt file of two buckets. One has the head, with the last index too. The
// other has each entry under its index, as its term, its type and its data. Every record is sealed.
var oldEntriesBucket, oldHeadBucket = []byte("entries"), []byte("head")

const (
	oldHeaderBytes = 8 + 1
	// migrationBatchBytes bounds the memory that a migration takes.
	migrationBatchBytes = 4 << 20
	// migrationMargin is for the steps in which Bolt grows a file.
	migrationMargin = 1 << 20
)

type oldHead struct {
	head
	Last uint64 `codec:"last"`
}

// migrate rewrites a log of format 1, and leaves any other alone. The old file
// is only read, until the finished new one takes its name, so it may be cut off at any point.
func migrate(path string, health *health) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: boltOptions.Timeout})
	if err != nil {
		return fmt.Errorf("open the Raft log %s: %w", path, err)
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		entries, heads := tx.Bucket(oldEntriesBucket), tx.Bucket(oldHeadBucket)
		if entries == nil || heads == nil {
			return nil
		}
		h, needed, err := checkOldLog(entries, heads)
		if err != nil {
			return health.damaged(path, err)
		}
		if err := os.RemoveAll(path + draftSuffix); err != nil {
			return err
		}
		if free, known := freeBytes(filepath.Dir(path)); known && free < needed {
			return fmt.Errorf("%s must be rewritten for this version, which takes %s, and its disk has %s free; make room, or go back to the last version. Nothing was changed",
				path, humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(free)))
		}
		if err := createLog(path, &h.head, func(to raft.LogStore) error { return copyOldEntries(entries, h, to) }); err != nil {
			return fmt.Errorf("rewrite %s for this version: %w", path, err)
		}
		return nil
	})
}

func checkOldLog(entries, heads *bbolt.Bucket) (h *oldHead, roomNeeded int64, _ error) {
	body, ok := boltfile.Unseal(headKey, heads.Get(headKey))
	if h = new(oldHead); !ok || structs.Stored.Unmarshal(bytes.Clone(body), h) != nil {
		return nil, 0, errBadHead
	}
	for index := h.First; index <= h.Last; index++ {
		entry, err := oldEntry(entries, index)
		if err != nil {
			return nil, 0, err
		}
		roomNeeded += int64(footprint(entry))
	}
	return h, roomNeeded + migrationMargin, nil
}

func oldEntry(entries *bbolt.Bucket, index uint64) (*raft.Log, error) {
	key := binary.BigEndian.AppendUint64(nil, index)
	body, ok := boltfile.Unseal(key, entries.Get(key))
	if !ok || len(body) < oldHeaderBytes {
		return nil, badEntry(index)
	}
	return &raft.Log{Index: index, Term: binary.BigEndian.Uint64(body), Type: raft.LogType(body[8]), Data: body[oldHeaderBytes:]}, nil
}

func copyOldEntries(entries *bbolt.Bucket, h *oldHead, to raft.LogStore) error {
	var batch []*raft.Log
	for index, size := h.First, uint32(0); index <= h.Last; index++ {
		entry, err := oldEntry(entries, index)
		if err != nil {
			return err
		}
		if batch, size = append(batch, entry), size+footprint(entry); size >= migrationBatchBytes || index == h.Last {
			if err := to.StoreLogs(sealed(batch)); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return nil
}
