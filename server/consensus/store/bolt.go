package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/internal/dirty"
)

// The freelist is rebuilt at start rather than written at each commit.
var boltOptions = &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}

// watermark is a boltfile.Watermark, or a test's.
type watermark interface {
	Set(boltfile.Position)
	Check(boltfile.Position) error
	Close()
}

// boltLog wraps raft-boltdb's store, and adds checksums and the handling of a disk's faults.
type boltLog struct {
	path       string
	bolt       *raftboltdb.BoltStore
	watermark  watermark
	health     *health
	retentions *retentions
	snapshots  *snapshots

	appended dirty.Signal
	reserved reservation
	// confined is set while the disk has no more room to reserve.
	confined atomic.Bool
	// crashed is set once Bolt has panicked, after which it may hold its locks for ever.
	crashed atomic.Bool

	// writing is held for each change. footprints has that of each entry from head.First on, and bytes their sum.
	writing    sync.Mutex
	footprints []uint32
	bytes      atomic.Int64
	head       atomic.Pointer[head]
	// last is less than head.First if the log is empty.
	last atomic.Uint64
	// cuts counts the times that its end has been dropped.
	cuts atomic.Uint64

	needsFollower atomic.Pointer[func() bool]
	// pending is nil unless an overlapped write is under way, or has failed.
	pending atomic.Pointer[pendingAppend]
}

func openBolt(path string, noSync bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions, NoSync: noSync, MsgpackUseNewTimeFormat: true})
}

// createLog names the file only once it is whole, so that one cut to nothing is never taken for new.
func createLog(path string, h *head, fill func(raft.LogStore) error) error {
	draft, dir := path+draftSuffix, filepath.Dir(path)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.RemoveAll(draft), boltfile.RemoveWatermark(path)); err != nil {
		return err
	}
	bolt, err := openBolt(draft, true)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(bolt), putHead(bolt, h), bolt.Sync(), bolt.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return errors.Join(publish(draft, path), syncDir(filepath.Dir(dir)))
}

func openLog(path string, health *health, retentions *retentions, snapshots *snapshots) (_ *boltLog, err error) {
	if err := boltfile.Check(path); errors.Is(err, boltfile.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		return nil, health.damaged(path, err)
	} else if err != nil {
		return nil, fmt.Errorf("check the Raft log %s: %w", path, err)
	}
	l := &boltLog{path: path, health: health, retentions: retentions, snapshots: snapshots, appended: dirty.NewSignal()}
	if err := l.guarded(func() error { return migrate(path, health) }); err != nil {
		return nil, cmp.Or(health.Failure(), err)
	}
	if l.watermark, err = boltfile.OpenWatermark(path); err != nil {
		return nil, err
	}
	if err := l.guarded(func() (err error) { l.bolt, err = openBolt(path, false); return err }); err != nil {
		if l.watermark.Close(); errors.Is(err, bolterrors.ErrIncompatibleValue) {
			return nil, health.damaged(path, err)
		}
		return nil, cmp.Or(health.Failure(), fmt.Errorf("open the Raft log %s: %w", path, err))
	}
	if err := l.guarded(l.load); err != nil {
		return nil, errors.Join(health.damaged(path, err), l.close())
	}
	if need := l.head.Load().First - 1; snapshots.newest() < need {
		missing := fmt.Errorf("the log starts after entry %d, and no snapshot there reaches that far", need)
		return nil, errors.Join(health.damaged(snapshots.dir, missing), l.close())
	}
	return l, nil
}

// load checks every record.
func (l *boltLog) load() error {
	h, err := getHead(l.bolt)
	if err != nil {
		return err
	}
	last, err := l.bolt.LastIndex()
	if err != nil {
		return err
	}
	l.head.Store(h)
	l.last.Store(h.First - 1)
	for index := h.First; index <= last; index++ {
		entry, err := l.read(index)
		if err != nil {
			return err
		}
		l.count(&entry)
	}
	return l.watermark.Check(boltfile.Position{h.Serial, l.last.Load()})
}

func (l *boltLog) read(index uint64) (raft.Log, error) {
	var stored raft.Log
	if err := l.bolt.GetLog(index, &stored); errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return raft.Log{}, err
	} else if err != nil {
		return raft.Log{}, badEntry(index)
	}
	return unseal(index, &stored)
}

// count adds an entry that has been stored at the end.
func (l *boltLog) count(entry *raft.Log) {
	l.footprints = append(l.footprints, footprint(entry))
	l.bytes.Add(int64(footprint(entry)))
	l.last.Store(entry.Index)
}

// forget takes the entries in footprints[from:to] out of the count.
func (l *boltLog) forget(from, to int) {
	for _, bytes := range l.footprints[from:to] {
		l.bytes.Add(-int64(bytes))
	}
	l.footprints = slices.Delete(l.footprints, from, to)
}

// guarded runs calls of Bolt, which panics or faults on a page that was damaged after the file was checked.
func (l *boltLog) guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			l.crashed.Store(true)
			err = fmt.Errorf("a page cannot be read (%v)", cause)
			_ = l.health.damaged(l.path, err) // Run reports it
		}
	}()
	return work()
}

// commit runs one of Bolt's transactions, again if need be. It is called with writing held.
func (l *boltLog) commit(transaction func() error) error {
	return l.health.persist(l.path, func() error { return l.guarded(transaction) })
}

// changeHead is called with writing held.
func (l *boltLog) changeHead(change func(*head)) error {
	h := *l.head.Load()
	change(&h)
	h.Serial++
	if err := l.commit(func() error { return putHead(l.bolt, &h) }); err != nil {
		return err
	}
	l.head.Store(&h)
	return l.setWatermark()
}

// setWatermark is called with writing held, so it is timed as a commit is: a disk can stop at this write too.
func (l *boltLog) setWatermark() error {
	return l.health.persist(l.path, func() error {
		l.watermark.Set(boltfile.Position{l.head.Load().Serial, l.last.Load()})
		return nil
	})
}

func (l *boltLog) size() (entries uint64, bytes int64) {
	first := l.head.Load().First
	return max(l.last.Load()+1, first) - first, l.bytes.Load()
}

func (l *boltLog) close() error {
	_ = l.awaitStored(math.MaxUint64) // Run reports a failure
	if l.watermark.Close(); l.crashed.Load() {
		return nil
	}
	return l.bolt.Close()
}
