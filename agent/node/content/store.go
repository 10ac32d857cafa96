// Package content keeps a node's downloads, unpacked, for as long as they are used or
// there is room for them.
//
// A key must determine its content, as a checksum does. Since a checksum is no secret, a caller must also
// see to it that an entry goes only to those who could fetch it themselves. Callers only read an entry.
package content

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/internal/datadir"
)

// The names in the store's directory, and in each entry's.
const (
	scratchName = "scratch"
	contentName = "content"
	// sizeName holds the entry's size. The file's time is that of the last use.
	sizeName = "size"
)

const (
	// maxFills is for each host, so that a slow one holds up no other.
	maxFills = 8
	// FillTimeout bounds the making of one entry.
	FillTimeout = 30 * time.Minute
	keepUnused  = 7 * 24 * time.Hour
)

// Store is a directory of entries, each whole or absent even after a power cut.
type Store struct {
	// Limit is the size of the largest entry, and that beyond which unused ones are removed.
	Limit int64
	dir   string

	mu      sync.Mutex
	entries map[string]*entry
	// held lists the keys that each holder has. A held entry is never removed.
	held map[string][]string
	// filling has the keys that are being made, by host. Each end closes filled, and replaces it.
	filling map[string][]string
	filled  chan struct{}
	// locks has a channel, closed at the unlock, for each key that is locked.
	locks map[string]chan struct{}
}

type entry struct {
	size   int64
	usedAt time.Time
}

// Open reads the directory, which it makes if it is missing.
func Open(dir string, limit int64) (*Store, error) {
	s := &Store{
		Limit: limit, dir: dir, filled: make(chan struct{}),
		entries: map[string]*entry{}, held: map[string][]string{}, filling: map[string][]string{}, locks: map[string]chan struct{}{},
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	found, err := os.ReadDir(dir)
	for _, item := range found {
		path := filepath.Join(dir, item.Name(), sizeName)
		text, _ := os.ReadFile(path) // without it, the entry is dropped
		size, sizeErr := strconv.ParseInt(string(text), 10, 64)
		if info, statErr := os.Stat(path); sizeErr == nil && statErr == nil && !strings.HasPrefix(item.Name(), scratchName) {
			s.entries[item.Name()] = &entry{size: size, usedAt: info.ModTime()}
		} else {
			err = errors.Join(err, os.RemoveAll(filepath.Dir(path)))
		}
	}
	return s, err
}

// Retain keeps entries until the holder is released.
func (s *Store) Retain(holder string, keys ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(keys) > 0 {
		s.held[holder] = append(s.held[holder], keys...)
	}
}

// Release gives up all that a holder has.
func (s *Store) Release(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.held[holder] {
		if e := s.entries[key]; e != nil {
			e.usedAt = time.Now()
		}
	}
	delete(s.held, holder)
}

// Has holds an entry, and reports whether it is there.
func (s *Store) Has(holder, key string) bool {
	s.Retain(holder, key)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key] != nil
}

// Lock waits until no other caller has locked the key. It spans the tries of a download and the pauses
// between them, so that a server hears from one of the containers that wait for it, and not from each in turn.
func (s *Store) Lock(ctx context.Context, key string) (unlock func(), _ error) {
	for mine := make(chan struct{}); ; {
		s.mu.Lock()
		other := s.locks[key]
		if other == nil {
			s.locks[key] = mine
		}
		s.mu.Unlock()
		if other == nil {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.locks, key)
				close(mine)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// AddOrigin records that a held entry's content has been seen to come from somewhere.
func (s *Store) AddOrigin(key, origin string) error {
	return os.WriteFile(s.originPath(key, origin), nil, 0o600)
}

// HasOrigin reports whether AddOrigin has been called with these.
func (s *Store) HasOrigin(key, origin string) bool {
	_, err := os.Stat(s.originPath(key, origin))
	return err == nil
}

func (s *Store) originPath(key, origin string) string {
	return filepath.Join(s.dir, key, Key("origin", origin))
}

// Key returns one that differs if any of the parts does.
func Key(kind string, parts ...string) string {
	return fmt.Sprintf("%s-%x", kind, sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// Fill writes an entry's content into an empty directory.
type Fill func(ctx context.Context, dir string) error

// Get holds an entry and returns its directory. If it is missing, one caller for each host fills it while the others wait,
// and the first to finish wins. host is where fill reads from, or "" for this machine.
func (s *Store) Get(ctx context.Context, holder, key, host string, fill Fill) (string, error) {
	s.Retain(holder, key)
	for {
		s.mu.Lock()
		present, filled := s.entries[key] != nil, s.filled
		mayFill := !present && len(s.filling[host]) < maxFills && !slices.Contains(s.filling[host], key)
		if mayFill {
			s.filling[host] = append(s.filling[host], key)
		}
		s.mu.Unlock()
		switch {
		case present:
			_ = os.Chtimes(filepath.Join(s.dir, key, sizeName), time.Time{}, time.Now()) // it only orders removals
			return filepath.Join(s.dir, key, contentName), nil
		case mayFill:
			if err := s.add(ctx, key, host, fill); err != nil {
				return "", err
			}
		default:
			select {
			case <-filled:
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
	}
}

func (s *Store) add(ctx context.Context, key, host string, fill Fill) error {
	scratch := s.scratch()
	defer os.RemoveAll(scratch)
	size, err := build(ctx, scratch, fill)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.entries[key] == nil {
		if err = os.Rename(scratch, filepath.Join(s.dir, key)); err == nil {
			s.entries[key] = &entry{size: size, usedAt: time.Now()}
		}
	}
	if s.filling[host] = slices.DeleteFunc(s.filling[host], func(other string) bool { return other == key }); len(s.filling[host]) == 0 {
		delete(s.filling, host)
	}
	close(s.filled)
	s.filled = make(chan struct{})
	return err
}

// scratch returns an unused path, which the next Open removes.
func (s *Store) scratch() string { return filepath.Join(s.dir, scratchName+"-"+rand.Text()) }

func build(ctx context.Context, scratch string, fill Fill) (size int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, FillTimeout)
	defer cancel()
	content := filepath.Join(scratch, contentName)
	if err := os.MkdirAll(content, 0o755); err != nil {
		return 0, err
	}
	if err := fill(ctx, content); err != nil {
		return 0, err
	}
	err := filepath.Walk(content, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	if err := cmp.Or(err, datadir.SyncAll(scratch)); err != nil {
		return 0, err
	}
	return size, os.WriteFile(filepath.Join(scratch, sizeName), strconv.AppendInt(nil, size, 10), 0o600)
}
