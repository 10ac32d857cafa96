package disk

import (
	"bytes"
	"errors"
	"maps"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// compactionStep is how many entries one transaction drops, so that appends get their turn.
const compactionStep = 8192

// FirstIndex implements raft.LogStore.
func (l *boltLog) FirstIndex() (uint64, error) {
	if h := l.head.Load(); !h.empty() {
		return h.First, nil
	}
	return 0, nil
}

// LastIndex implements raft.LogStore.
func (l *boltLog) LastIndex() (uint64, error) {
	if h := l.head.Load(); !h.empty() {
		return h.Last, nil
	}
	return 0, nil
}

// GetLog implements raft.LogStore.
func (l *boltLog) GetLog(index uint64, entry *raft.Log) error {
	found := true
	err := l.transact(false, func(tx *bbolt.Tx) (err error) {
		record := tx.Bucket(entriesBucket).Get(entryKey(index))
		if record == nil {
			// The head in memory may be older or newer than this transaction.
			if h, err := getHead(tx); err != nil || !h.has(index) {
				found = false
				return err
			}
		}
		*entry, err = decodeEntry(index, record)
		return err
	})
	switch {
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		return err
	case err != nil:
		return l.health.abandon(l.health.damaged(l.path, err))
	case !found:
		return raft.ErrLogNotFound
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (l *boltLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *boltLog) StoreLogs(batch []*raft.Log) error {
	l.pace(batch)
	return l.update(func(h *head, entries *bbolt.Bucket) error {
		from := batch[0].Index
		dropFrom := from
		if from < h.First || from > h.Last+1 {
			// A snapshot from the leader has overtaken all that is here.
			dropFrom, h.First = h.First, from
		}
		if err := drop(entries, dropFrom, h.Last); err != nil {
			return err
		}
		for _, entry := range batch {
			if err := entries.Put(encodeEntry(entry)); err != nil {
				return err
			}
			h.Last = entry.Index
		}
		return nil
	})
}

// DeleteRange implements raft.LogStore. Raft drops either a start of the log
// that is in a snapshot, or an end that its leader lacks.
func (l *boltLog) DeleteRange(from, to uint64) error {
	if to > l.snapshots.newest() || from > l.head.Load().First {
		return l.truncate(from)
	}
	return l.compact(min(to, l.holds.lowest()-1))
}

func (l *boltLog) truncate(from uint64) error {
	return l.update(func(h *head, entries *bbolt.Bucket) error {
		from, last := max(from, h.First), h.Last
		h.Last = min(last, from-1)
		return drop(entries, from, last)
	})
}

func (l *boltLog) compact(to uint64) error {
	for h := l.head.Load(); h.First <= min(to, h.Last); h = l.head.Load() {
		err := l.update(func(h *head, entries *bbolt.Bucket) error {
			first, last := h.First, min(to, h.Last, h.First+compactionStep-1)
			h.First = max(first, last+1)
			return drop(entries, first, last)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func drop(entries *bbolt.Bucket, from, to uint64) error {
	for index := from; index <= to; index++ {
		if err := entries.Delete(entryKey(index)); err != nil {
			return err
		}
	}
	return nil
}

// Get implements raft.StableStore.
func (l *boltLog) Get(key []byte) ([]byte, error) { return l.head.Load().Values[string(key)], nil }

// GetUint64 implements raft.StableStore.
func (l *boltLog) GetUint64(key []byte) (uint64, error) { return l.head.Load().Terms[string(key)], nil }

// Set implements raft.StableStore.
func (l *boltLog) Set(key, value []byte) error {
	return l.update(func(h *head, _ *bbolt.Bucket) error {
		h.Values = with(h.Values, string(key), bytes.Clone(value))
		return nil
	})
}

// SetUint64 implements raft.StableStore. Raft's numbers are terms, which it stores from
// several goroutines, so they only rise. It also stores its term at each start, which
// must work on a full disk.
func (l *boltLog) SetUint64(key []byte, term uint64) error {
	if term <= l.head.Load().Terms[string(key)] {
		return nil
	}
	return l.update(func(h *head, _ *bbolt.Bucket) error {
		h.Terms = with(h.Terms, string(key), max(term, h.Terms[string(key)]))
		return nil
	})
}

// with returns a changed copy, since readers share the map.
func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}
