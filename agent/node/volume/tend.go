package volume

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// tendInterval is how soon a report that failed is made again, and a directory that has gone is missed.
	tendInterval = 2 * time.Second
	// Volumes are measured every sweepInterval, or less often if that would take over a tenth of the time.
	sweepInterval = 5 * time.Second
	sweepShare    = 10
)

// Run carries out the orders until ctx ends.
func (s *Store) Run(ctx context.Context) {
	_ = os.MkdirAll(s.cfg.Dir, 0o700) // if that fails, so does the first volume, and says so
	moves := movers{}
	defer moves.endAll()
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() { s.sweep(ctx) })
	for failure := ""; ; {
		orders := s.snapshot()
		moves.follow(ctx, s, orders)
		if err := s.tend(ctx, orders); err != nil && ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			s.cfg.Logger.Warn("could not look after the volumes", "error", err)
		}
		var again <-chan time.Time
		if len(orders) > 0 {
			again = time.After(tendInterval)
		}
		select {
		case <-s.toTend:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// tend makes the disk follow the orders, and reports wherever the record differs from it.
func (s *Store) tend(ctx context.Context, orders []wire.VolumeOrder) (err error) {
	var (
		states  []wire.CopyState
		removed []string
	)
	for _, order := range orders {
		switch {
		case order.Remove:
			isGone, failure := s.discard(order.Dir)
			if err = errors.Join(err, failure); isGone {
				removed = append(removed, order.Dir)
			}
		case !order.IsIncoming():
			err = errors.Join(err, s.settle(order))
			if state, isNews := s.observe(order); isNews {
				states = append(states, state)
			}
		}
	}
	found := s.strays()
	for len(states)+len(removed)+len(found) > 0 {
		report := &wire.VolumeReport{Node: s.cfg.Node, Copies: shift(&states), Removed: shift(&removed), Found: shift(&found)}
		if failure := s.cfg.Report(ctx, report); failure != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.listed = s.listed || len(report.Found) > 0
			return errors.Join(err, failure)
		}
	}
	return err
}

// shift takes one report's worth off a list.
func shift[T any](list *[]T) (first []T) {
	n := min(len(*list), wire.MaxVolumeReportItems)
	first, *list = (*list)[:n], (*list)[n:]
	return first
}

// settle puts a copy that has arrived into use, and makes the volumes that have never been made.
func (s *Store) settle(order wire.VolumeOrder) error {
	dir, set := s.path(order.Dir), order.Set
	changed := os.Rename(dir+received, dir) == nil
	for _, v := range set.Volumes {
		if _, err := os.Lstat(s.pathOf(order.Dir, v)); err != nil && !v.Made {
			if err := cmp.Or(makeCopyDir(dir), os.Mkdir(s.pathOf(order.Dir, v), 0o755), os.Chmod(s.pathOf(order.Dir, v), 0o755)); err != nil {
				return err
			}
			changed = true
		}
	}
	if _, err := os.Lstat(dir); err != nil {
		return nil // observe reports it
	}
	record, _ := json.Marshal(structs.VolumeSet{ //nolint:errchkjson // it has only plain values
		Application: set.Application, Index: set.Index, Queue: set.Queue, User: set.User, VolumeCopy: set.VolumeCopy,
		Volumes: structs.Each(set.Volumes, func(v structs.StoredVolume) structs.StoredVolume {
			return structs.StoredVolume{Name: v.Name, Serial: v.Serial, Size: v.Size, Used: v.Used}
		}),
	})
	if changed {
		if err := syncDirs(filepath.Dir(s.cfg.Dir), s.cfg.Dir, dir, filepath.Join(dir, dataName)); err != nil {
			return err
		}
		s.mu.Lock()
		s.raise()
		s.mu.Unlock()
	}
	if old, _ := os.ReadFile(filepath.Join(dir, recordName)); !bytes.Equal(old, record) {
		return atomicfile.WriteFile(filepath.Join(dir, recordName), record)
	}
	return nil
}

// makeCopyDir closes the copy to the machine's users, some of whom share ids with its files.
func makeCopyDir(dir string) error { return os.MkdirAll(filepath.Join(dir, dataName), 0o700) }

func syncDirs(paths ...string) error {
	for _, path := range paths {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// observe says what is on disk. A change in use is news only if it is large, or crosses the limit.
func (s *Store) observe(order wire.VolumeOrder) (state wire.CopyState, isNews bool) {
	s.mu.Lock()
	mayDropFormer := order.Set.Former != nil && s.holderOf(order.Dir, "") == "" // or else a container's start does that
	s.mu.Unlock()
	state.Dir = order.Dir
	for _, recorded := range order.Set.Volumes {
		v, path := recorded, s.pathOf(order.Dir, recorded)
		_, err := os.Lstat(path)
		s.mu.Lock()
		if used, isMeasured := s.used[path]; isMeasured {
			v.Used = used
		}
		s.mu.Unlock()
		v.Missing = errors.Is(err, fs.ErrNotExist)
		mayDropFormer = mayDropFormer && !v.Missing
		change := max(v.Used-recorded.Used, recorded.Used-v.Used)
		isNews = isNews || !v.Missing && (!v.Made || v.IsOverSize() != recorded.IsOverSize() || change >= max(recorded.Used/20, min(recorded.Used, 64<<10), 1)) || v.Made && v.Missing != recorded.Missing
		state.Volumes = append(state.Volumes, v)
	}
	return state, isNews || mayDropFormer
}

// discard moves a copy or a volume to the trash once nobody has it, and reports whether it has gone from there too.
func (s *Store) discard(dir string) (isGone bool, err error) {
	copyDir, volumeDir, isVolume := strings.Cut(dir, "/")
	name, _, _ := strings.Cut(volumeDir, ".")
	paths := []string{s.path(dir), s.path(dir + partial), s.path(dir + received)}
	if isVolume {
		paths = []string{s.path(copyDir, dataName, volumeDir), s.path(copyDir+received, dataName, volumeDir)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holderOf(copyDir, name) != "" {
		return false, nil
	}
	isGone = true
	for i, path := range paths {
		inTrash := s.path(trashName, fmt.Sprint(url.PathEscape(dir), "-", i))
		if _, missing := os.Lstat(path); missing == nil {
			err = errors.Join(err, os.MkdirAll(s.path(trashName), 0o700), os.Rename(path, inTrash))
			s.toSweep.Raise()
		}
		if _, missing := os.Lstat(inTrash); missing == nil || err != nil {
			isGone = false
		}
	}
	return isGone, err
}

// stored reads the record of each copy that is, or was, in use.
func (s *Store) stored() (sets []structs.VolumeSet) {
	entries, _ := os.ReadDir(s.cfg.Dir) // there is none until the first volume
	for _, entry := range entries {
		var set structs.VolumeSet
		if record, err := os.ReadFile(s.path(entry.Name(), recordName)); err == nil && json.Unmarshal(record, &set) == nil && set.Dir() == entry.Name() {
			sets = append(sets, set)
		}
	}
	return sets
}

// Copies returns the first of those on disk that are not about to be removed.
func (s *Store) Copies() []structs.VolumeSet {
	orders := s.snapshot()
	sets := slices.DeleteFunc(s.stored(), func(set structs.VolumeSet) bool {
		return slices.ContainsFunc(orders, func(o wire.VolumeOrder) bool { return o.Remove && o.Dir == set.Dir() })
	})
	return shift(&sets)
}

// strays returns the copies that a full list has left out, once for each list.
func (s *Store) strays() []structs.VolumeSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.listed {
		return nil
	}
	s.listed = false
	return slices.DeleteFunc(s.stored(), func(set structs.VolumeSet) bool {
		_, isKnown := s.orders[set.Dir()]
		if !isKnown {
			s.cfg.Logger.Warn("the leader does not have this copy of some volumes on record; it is left as it is", "path", s.path(set.Dir()))
		}
		return isKnown
	})
}

// sweep empties the trash and measures the volumes. Both may take long.
func (s *Store) sweep(ctx context.Context) {
	for {
		began, used := time.Now(), map[string]structs.Bytes{}
		trash, _ := os.ReadDir(s.path(trashName)) // there may be none
		for _, entry := range trash {
			if err := datadir.RemoveTree(s.path(trashName, entry.Name())); err != nil {
				s.cfg.Logger.Warn("could not remove a volume", "error", err)
			}
		}
		for _, order := range s.snapshot() {
			if order.Set != nil && !order.IsIncoming() {
				for _, v := range order.Set.Volumes {
					if _, err := os.Lstat(s.pathOf(order.Dir, v)); err == nil {
						used[s.pathOf(order.Dir, v)] = structs.Bytes(datadir.Use(ctx, s.pathOf(order.Dir, v)))
					}
				}
			}
		}
		if ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		s.used = used
		s.mu.Unlock()
		if len(used)+len(trash) > 0 {
			s.toTend.Raise()
		}
		select {
		case <-s.toSweep:
		case <-time.After(max(sweepInterval, sweepShare*time.Since(began))):
		case <-ctx.Done():
		}
	}
}
