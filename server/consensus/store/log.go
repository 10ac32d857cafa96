package store

import (
	"bytes"
	"errors"
	"maps"
	"math"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"
)

// compactionStep is how many entries one transaction drops, so that appends get their turn.
const compactionStep = 8192

func (l *boltLog) has(index uint64) bool {
	return l.head.Load().First <= index && index <= l.last.Load()
}

// FirstIndex implements raft.LogStore.
func (l *boltLog) FirstIndex() (uint64, error) {
	if first := l.head.Load().First; l.has(first) {
		return first, nil
	}
	return 0, nil
}

// LastIndex implements raft.LogStore.
func (l *boltLog) LastIndex() (uint64, error) {
	if last := l.last.Load(); l.has(last) {
		return last, nil
	}
	return 0, nil
}

// GetLog implements raft.LogStore.
func (l *boltLog) GetLog(index uint64, entry *raft.Log) error {
	if err := l.awaitStored(index); err != nil {
		return l.health.orBlock(err)
	}
	cuts := l.cuts.Load()
	if !l.has(index) {
		return raft.ErrLogNotFound
	}
	err := l.guarded(func() (err error) {
		*entry, err = l.read(index)
		return err
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		return l.health.orBlock(err)
	case !l.crashed.Load() && (!l.has(index) || l.cuts.Load() != cuts): // it was dropped meanwhile
		return raft.ErrLogNotFound
	}
	return l.health.orBlock(l.health.damaged(l.path, err))
}

// StoreLog implements raft.LogStore.
func (l *boltLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *boltLog) StoreLogs(batch []*raft.Log) error {
	l.pace(batch)
	l.writing.Lock()
	if l.mayOverlap(batch) {
		l.startAppend(batch)
		return nil
	}
	defer l.writing.Unlock()
	return l.append(batch)
}

// append is called with writing held.
func (l *boltLog) append(batch []*raft.Log) error {
	if p := l.pending.Load(); p != nil && p.err != nil { // the gap that it has left must not be taken for a snapshot's
		return p.err
	}
	if err := l.makeNext(batch[0].Index); err != nil {
		return err
	}
	stored := sealed(batch)
	if err := l.commit(func() error { return l.bolt.StoreLogs(stored) }); err != nil {
		return err
	}
	for _, entry := range batch {
		l.count(entry)
	}
	l.appended.Raise()
	return l.setWatermark()
}

// makeNext has the log end just before an index.
func (l *boltLog) makeNext(index uint64) error {
	if index >= l.head.Load().First && index <= l.last.Load()+1 {
		return l.truncate(index)
	}
	// A snapshot from the leader has overtaken all that is here.
	if err := l.truncate(0); err != nil {
		return err
	}
	if err := l.commit(func() error { return l.bolt.DeleteRange(0, math.MaxUint64) }); err != nil {
		return err
	}
	l.last.Store(min(l.last.Load(), index-1))
	err := l.changeHead(func(h *head) { h.First = index })
	l.last.Store(l.head.Load().First - 1)
	return err
}

// DeleteRange implements raft.LogStore. Raft drops either a start of the log
// that is in a snapshot, or an end that its leader lacks.
func (l *boltLog) DeleteRange(from, to uint64) (err error) {
	if to > l.snapshots.newest() || from > l.head.Load().First {
		l.writing.Lock()
		defer l.writing.Unlock()
		return l.truncate(from)
	}
	for to = min(to, l.retentions.lowest()-1); err == nil && l.head.Load().First <= min(to, l.last.Load()); {
		err = l.compact(to)
	}
	return err
}

// truncate drops the entries from an index on. It is called with writing held.
func (l *boltLog) truncate(from uint64) error {
	first := l.head.Load().First
	if from = max(from, first); from > l.last.Load() {
		return nil
	}
	l.last.Store(from - 1)
	l.cuts.Add(1)
	l.forget(int(from-first), len(l.footprints))
	if err := l.changeHead(func(*head) {}); err != nil { // so that the watermark does not take this for damage
		return err
	}
	return l.commit(func() error { return l.bolt.DeleteRange(from, math.MaxUint64) })
}

// compact takes one step towards dropping the entries up to an index.
func (l *boltLog) compact(to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	first := l.head.Load().First
	if to = min(to, l.last.Load(), first+compactionStep-1); to < first {
		return nil
	}
	if err := l.changeHead(func(h *head) { h.First = to + 1 }); err != nil {
		return err
	}
	l.forget(0, int(to+1-first))
	return l.commit(func() error { return l.bolt.DeleteRange(0, to) })
}

// Get implements raft.StableStore.
func (l *boltLog) Get(key []byte) ([]byte, error) { return l.head.Load().Values[string(key)], nil }

// GetUint64 implements raft.StableStore.
func (l *boltLog) GetUint64(key []byte) (uint64, error) { return l.head.Load().Terms[string(key)], nil }

// Set implements raft.StableStore.
func (l *boltLog) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.changeHead(func(h *head) { h.Values = with(h.Values, string(key), bytes.Clone(value)) })
}

// SetUint64 implements raft.StableStore. Raft's numbers are terms, which it stores from
// several goroutines, so they only rise. It also stores its term at each start, which
// must work on a full disk.
func (l *boltLog) SetUint64(key []byte, term uint64) error {
	if term <= l.head.Load().Terms[string(key)] {
		return nil
	}
	l.writing.Lock()
	err := l.changeHead(func(h *head) { h.Terms = with(h.Terms, string(key), max(term, h.Terms[string(key)])) })
	l.writing.Unlock()
	return l.health.orBlock(err)
}

// with returns a changed copy, since readers share the map.
func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}
