package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

var (
	entriesBucket = []byte("entries")
	// headBucket is small enough to lie within Bolt's root page, which every commit writes anyway.
	headBucket = []byte("head")
)

// The freelist is rebuilt at start rather than written at each commit.
var boltOptions = &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}

// boltLog is Raft's log and stable store in one Bolt file.
type boltLog struct {
	path      string
	db        *bbolt.DB
	health    *health
	holds     *holds
	snapshots *snapshots

	reserved reservation
	// confined is set while the disk has no more room to reserve.
	confined atomic.Bool

	writing sync.Mutex
	head    atomic.Pointer[head]
	// crashed is set once Bolt has panicked, after which it may hold its locks for ever.
	crashed atomic.Bool
}

// createLog names the file only once it is whole, so that one cut to nothing is never taken for new.
func createLog(path string) error {
	draft := path + draftSuffix
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	db, err := bbolt.Open(draft, 0o600, boltOptions)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{entriesBucket, headBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return putHead(tx, &head{First: 1})
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return errors.Join(publish(draft, path), syncDir(filepath.Dir(filepath.Dir(path))))
}

func openLog(path string, health *health, holds *holds, snapshots *snapshots) (_ *boltLog, err error) {
	if err := CheckPages(path); errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, health.damaged(path, err)
	}
	l := &boltLog{path: path, health: health, holds: holds, snapshots: snapshots}
	if l.db, err = bbolt.Open(path, 0o600, boltOptions); err != nil {
		return nil, fmt.Errorf("open the Raft log %s: %w", path, err)
	}
	if err := l.transact(false, l.checkRecords); err != nil {
		return nil, errors.Join(health.damaged(path, err), l.close())
	}
	if need := l.head.Load().First - 1; snapshots.newest() < need {
		missing := fmt.Errorf("the log starts after entry %d, and no snapshot there reaches that far", need)
		return nil, errors.Join(health.damaged(snapshots.dir, missing), l.close())
	}
	return l, nil
}

func (l *boltLog) checkRecords(tx *bbolt.Tx) error {
	entries := tx.Bucket(entriesBucket)
	if entries == nil || tx.Bucket(headBucket) == nil {
		return errors.New("one of its two buckets is missing")
	}
	h, err := getHead(tx)
	if err != nil {
		return err
	}
	l.head.Store(h)
	for index := h.First; index <= h.Last; index++ {
		if _, err := decodeEntry(index, entries.Get(entryKey(index))); err != nil {
			return err
		}
	}
	return nil
}

func getHead(tx *bbolt.Tx) (*head, error) { return decodeHead(tx.Bucket(headBucket).Get(headKey)) }

func putHead(tx *bbolt.Tx, h *head) error {
	record, err := h.encode()
	if err != nil {
		return err
	}
	return tx.Bucket(headBucket).Put(headKey, record)
}

// transact runs a transaction. Bolt panics or faults on a page that was damaged after the file was checked.
func (l *boltLog) transact(write bool, work func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			l.crashed.Store(true)
			err = fmt.Errorf("a page cannot be read (%v)", cause)
			_ = l.health.damaged(l.path, err) // Run reports it
		}
	}()
	tx, err := l.db.Begin(write)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit
	if err := work(tx); err != nil || !write {
		return err
	}
	return tx.Commit()
}

// update commits a change to the entries together with the head that change leaves. It may run change again.
func (l *boltLog) update(change func(h *head, entries *bbolt.Bucket) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.health.Failure(); err != nil {
		return l.health.abandon(err)
	}
	return l.health.persist(l.path, func() error {
		h := *l.head.Load()
		err := l.transact(true, func(tx *bbolt.Tx) error {
			entries := tx.Bucket(entriesBucket)
			entries.FillPercent = 1 // entries are only ever added at the end
			if err := change(&h, entries); err != nil {
				return err
			}
			return putHead(tx, &h)
		})
		if err == nil {
			l.head.Store(&h)
		}
		return err
	})
}

func (l *boltLog) size() (entries uint64, bytes int64) {
	_ = l.transact(false, func(tx *bbolt.Tx) error { // a log that cannot be read needs no compaction
		h, stats := l.head.Load(), l.db.Stats()
		entries, bytes = h.Last+1-h.First, tx.Size()-int64(stats.FreePageN+stats.PendingPageN)*int64(l.db.Info().PageSize)
		return nil
	})
	return entries, bytes
}

func (l *boltLog) close() error {
	if l.crashed.Load() {
		return nil
	}
	return l.db.Close()
}
