// Package volume keeps a node's volumes: it makes, measures, moves and removes their directories as the leader orders.
//
// Each copy of a set is one directory, with the volumes in its data. Files there have the ids that their
// container sees, so they mean the same on every node. Nothing goes for being left out of the orders: only a removal removes.
package volume

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// The names in a copy's directory, and the endings of one that is not in use.
const (
	dataName, recordName = "data", "record.json"

	// partial is being received, and received is whole and waits for the switch.
	partial, received = ".partial", ".received"
	// importing is beside the record.
	importing = "importing"
	trashName = "trash"
)

// Config is what a store needs from its node.
type Config struct {
	Node, Dir string
	// Bind is where a move to this node is listened for. Keys is nil on an open cluster.
	Bind netip.Addr
	Keys *keys.Identity
	// MinFree is the room that no move or import may take.
	MinFree structs.Bytes
	Logger  *slog.Logger
	// Report passes news to the leader.
	Report func(context.Context, *wire.VolumeReport) error
	// Prefetch gets what a set's next container will need, and keeps it until ctx ends.
	Prefetch func(ctx context.Context, order wire.VolumeOrder) error
}

// Store is the volumes of one node.
type Store struct {
	cfg             Config
	toTend, toSweep dirty.Signal

	mu sync.Mutex
	// orders are by directory. listed is set from when a stream has had them all, until the disk has been searched for others.
	orders map[string]wire.VolumeOrder
	listed bool
	// heard is set once any stream has had them all.
	heard bool
	// holds are by holder.
	holds map[string]hold
	// used is what each volume was last measured at, by its path below the store.
	used map[string]structs.Bytes
	// changed is closed and replaced whenever an order or a hold does.
	changed chan struct{}
}

// hold is somebody's use of a copy.
type hold struct {
	dir string
	// volumes are by name. Nil stands for all.
	volumes []string
}

// New touches no file.
func New(cfg Config) *Store {
	return &Store{
		cfg: cfg, toTend: dirty.NewSignal(), toSweep: dirty.NewSignal(), changed: make(chan struct{}),
		orders: map[string]wire.VolumeOrder{}, holds: map[string]hold{}, used: map[string]structs.Bytes{},
	}
}

func (s *Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.cfg.Dir}, parts...)...)
}

func (s *Store) pathOf(dir string, v structs.StoredVolume) string {
	return s.path(dir, dataName, v.Dir())
}

// raise is called with the lock held.
func (s *Store) raise() {
	close(s.changed)
	s.changed = make(chan struct{})
	s.toTend.Raise()
}

// Receive takes in the orders of one message. It does not block.
func (s *Store) Receive(message wire.Assignments) {
	if len(message.Volumes) == 0 && !message.Full && message.Format == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if message.Format != 0 { // a stream begins, or the format has only now come to have volumes
		clear(s.orders)
	}
	for _, order := range message.Volumes {
		if s.orders[order.Dir] = order; order.Set == nil && !order.Remove || !filepath.IsLocal(order.Dir) {
			delete(s.orders, order.Dir)
		}
	}
	s.listed, s.heard = s.listed || message.Full, s.heard || message.Full
	s.raise()
}

// Names lists the sets that are in use here, as the leader last said, or as the disk has it if the leader has yet to speak.
func (s *Store) Names() (names []string) {
	s.mu.Lock()
	heard := s.heard
	s.mu.Unlock()
	if !heard {
		return structs.Each(s.stored(), func(set structs.VolumeSet) string { return set.Name() })
	}
	for _, order := range s.snapshot() {
		if order.Set != nil && !order.IsIncoming() {
			names = append(names, order.Set.Name())
		}
	}
	return names
}

// snapshot returns the orders, by directory.
func (s *Store) snapshot() []wire.VolumeOrder {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.orders), func(a, b wire.VolumeOrder) int { return cmp.Compare(a.Dir, b.Dir) })
}

// await returns once test, which is called with the lock held, is true or fails.
func (s *Store) await(ctx context.Context, test func() (bool, error)) error {
	for {
		s.mu.Lock()
		done, err := test()
		changed := s.changed
		s.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Acquire waits until the named volumes of a copy are on record as made and nobody else has that, and returns their paths.
// So it is the node that keeps a second writer out, whatever the leader believes.
func (s *Store) Acquire(ctx context.Context, holder, dir string, names []string) (paths []string, _ error) {
	err := s.await(ctx, func() (bool, error) {
		set := s.orders[dir].Set
		if paths = nil; set == nil || set.IsFrozen() && set.Move.Stage == structs.MoveFinishing || s.holderOf(dir, "") != "" {
			return false, nil
		}
		for _, name := range names {
			v, _ := set.Volume(name)
			if _, err := os.Lstat(s.pathOf(dir, v)); err != nil && v.Missing {
				return false, fmt.Errorf("volume %s is missing: %w", name, err)
			} else if err != nil || !v.Made {
				return false, nil
			}
			paths = append(paths, s.pathOf(dir, v))
		}
		s.holds[holder] = hold{dir, names}
		return true, nil
	})
	return paths, err
}

// Retain notes a container that an earlier run of the agent started. Without names, it may have any of the volumes.
func (s *Store) Retain(holder, dir string, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds[holder] = hold{dir, names}
}

// Release ends a hold, if there is one.
func (s *Store) Release(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, holds := s.holds[holder]; holds {
		delete(s.holds, holder)
		s.raise()
	}
}

// holderOf returns somebody who has a copy, or with a name that volume of it. It is called with the lock held.
func (s *Store) holderOf(dir, volume string) string {
	for holder, h := range s.holds {
		if h.dir == dir && (volume == "" || h.volumes == nil || slices.Contains(h.volumes, volume)) {
			return holder
		}
	}
	return ""
}

// Access says how a person's command uses a volume.
type Access struct {
	Writes bool
	// Alone refuses a copy that is in use.
	Alone bool
}

// Borrow opens a volume for a person's command, which holds up the next container and the end of a move until it calls done.
func (s *Store) Borrow(holder, dir, name string, access Access) (path string, done func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := s.orders[dir].Set
	v, exists := cmp.Or(set, &structs.VolumeSet{}).Volume(name)
	switch other := s.holderOf(dir, ""); {
	case !exists || s.orders[dir].IsIncoming():
		return "", nil, structs.Errorf(structs.NotFound, "node %s no longer has that copy of volume %s; see `muster volume list`", s.cfg.Node, name)
	case set.IsFrozen() || set.Move != nil && access.Writes:
		return "", nil, structs.Errorf(structs.Conflict, "volume %s/%s is moving to node %s; try again when it is there", set.Name(), name, set.Move.Node)
	case access.Alone && other != "" && access.Writes:
		return "", nil, structs.Errorf(structs.Conflict, "volume %s/%s is in use by %s; `muster stop %s` first", set.Name(), name, other, set.Application)
	case access.Alone && other != "":
		return "", nil, structs.Errorf(structs.Conflict,
			"volume %s/%s is in use by %s, so a copy could mix old files with new; `muster stop %s` first, or accept that with -live", set.Name(), name, other, set.Application)
	case !v.Made:
		return "", nil, structs.Errorf(structs.Unavailable, "node %s has yet to make volume %s/%s", s.cfg.Node, set.Name(), name)
	case !access.Alone && !access.Writes:
		return s.pathOf(dir, v), func() {}, nil
	}
	s.holds[holder] = hold{dir, []string{name}}
	return s.pathOf(dir, v), func() {
		s.Release(holder)
		s.toSweep.Raise()
	}, nil
}

// Use is what one volume takes.
type Use struct {
	Name       string
	Used, Size structs.Bytes
}

// Uses returns the last measurements of a copy's volumes.
func (s *Store) Uses(dir string) (uses []Use) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range cmp.Or(s.orders[dir].Set, &structs.VolumeSet{}).Volumes {
		uses = append(uses, Use{v.Name, s.used[s.pathOf(dir, v)], v.Size})
	}
	return uses
}

// UsedWithinSizes returns how much of the volumes' reservations is in use, by the records on disk.
func (s *Store) UsedWithinSizes() (used structs.Bytes) {
	for _, set := range s.stored() {
		for _, v := range set.Volumes {
			used += min(v.Used, v.Size)
		}
	}
	return used
}

// MeasureWithinSizes is UsedWithinSizes by a walk of the files, since the records lag behind them.
func (s *Store) MeasureWithinSizes(ctx context.Context) (used structs.Bytes) {
	for _, set := range s.stored() {
		for _, v := range set.Volumes {
			if v.Size > 0 {
				used += min(structs.Bytes(datadir.Use(ctx, s.pathOf(set.Dir(), v))), v.Size)
			}
		}
	}
	return used
}

// CheckRoom refuses so many more bytes if the node would then be short.
func (s *Store) CheckRoom(bytes int64) error {
	free, err := datadir.Free(s.cfg.Dir)
	if left := structs.Bytes(free) - structs.Bytes(bytes); err == nil && left < s.cfg.MinFree {
		return fmt.Errorf("the disk of node %s is full: it has %s free, and keeps %s by -min-free-disk", s.cfg.Node, structs.Bytes(free), s.cfg.MinFree)
	}
	return err
}
