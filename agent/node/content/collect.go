package content

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Collect removes entries that nobody holds, least recently used first: those beyond
// the limit, those that have long gone unused and, if urgent, all.
func (s *Store) Collect(urgent bool) error {
	doomed, err := s.evict(urgent)
	for _, dir := range doomed {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// evict only moves entries aside, which is quick and leaves none half removed.
func (s *Store) evict(urgent bool) (doomed []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total, unheld := int64(0), maps.Clone(s.entries)
	for _, e := range s.entries {
		total += e.size
	}
	for _, keys := range s.held {
		for _, key := range keys {
			delete(unheld, key)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(unheld), func(a, b string) int { return unheld[a].usedAt.Compare(unheld[b].usedAt) }) {
		if !urgent && total <= s.Limit && time.Since(unheld[key].usedAt) < keepUnused {
			break
		}
		scratch := s.scratch()
		if err := os.Rename(filepath.Join(s.dir, key), scratch); err != nil && !errors.Is(err, os.ErrNotExist) {
			return doomed, err
		}
		doomed, total = append(doomed, scratch), total-unheld[key].size
		delete(s.entries, key)
	}
	return doomed, nil
}
