package fsm

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// State is the whole cluster at one log index. It never changes, so it needs no lock.
type State struct {
	index uint64
	// trees holds one tree for each table, secondary index and tally, by slot.
	trees []tree
}

// Index returns the index of the last command applied.
func (s *State) Index() uint64 { return s.index }

// tree is the part of a typed B-tree that needs no knowledge of its rows.
type tree interface {
	// share returns an immutable copy. It writes to the source, so only the
	// applying goroutine calls it.
	share() tree
	// fork returns a copy, that may be changed, of one that share returned. Anybody may call it.
	fork() tree
}

type rows[T any] struct {
	*btree.Map[string, *T]
	// shared is the latest copy, or nil if the tree has changed since.
	shared *rows[T]
}

// treeDegree is small because each publication makes the next write copy a path.
const treeDegree = 16

func (r *rows[T]) share() tree {
	if r.shared == nil {
		r.shared = &rows[T]{Map: r.Copy()}
	}
	return r.shared
}

func (r *rows[T]) fork() tree {
	source := *r.Map // Copy writes to its source, and others are reading this one
	return &rows[T]{Map: source.Copy()}
}

// treeMakers has an entry for each slot.
var treeMakers []func() tree

func newSlot[T any]() int {
	treeMakers = append(treeMakers, func() tree { return &rows[T]{Map: btree.NewMap[string, *T](treeDegree)} })
	return len(treeMakers) - 1
}

func newState() *State {
	s := &State{}
	for _, makeTree := range treeMakers {
		s.trees = append(s.trees, makeTree())
	}
	return s
}

func (s *State) share() *State {
	shared := &State{index: s.index, trees: make([]tree, len(s.trees))}
	for slot, t := range s.trees {
		shared.trees[slot] = t.share()
	}
	return shared
}

func (s *State) fork() *State {
	forked := &State{index: s.index}
	for _, t := range s.trees {
		forked.trees = append(forked.trees, t.fork())
	}
	return forked
}

// join makes a key that sorts by its parts in turn. Names hold no NUL.
func join(parts ...string) string { return strings.Join(parts, "\x00") }

// under returns the prefix of all keys whose first parts are the given ones.
func under(parts ...string) string { return join(parts...) + "\x00" }

// sortable renders a number so that byte order is numeric order.
func sortable[N ~int | ~int64 | ~uint64](n N) string {
	var b [8]byte
	for i := range b {
		b[i] = byte(uint64(n) >> (56 - 8*i))
	}
	return string(b[:])
}

// tx is the applying goroutine's view of the state: the only one that can change.
// It gathers what a batch of commands did, until that is published.
type tx struct {
	*State
	// now is the leader's time in the entry being applied.
	now structs.Time
	// author is the user whose call the entry is, if it is in the audit trail.
	author  string
	changes []Change
	touched []Topic
	// recent holds the topics that the running command has touched last.
	recent [8]Topic
	// replaced is set once a restore has swapped the state, which changes every topic.
	replaced bool
}

// atomically undoes all that f did if it fails.
func (tx *tx) atomically(f func() error) error {
	changes, touched := len(tx.changes), len(tx.touched)
	clear(tx.recent[:])
	err := f()
	if err != nil {
		for _, change := range slices.Backward(tx.changes[changes:]) {
			change.undo(tx.State)
		}
		tx.changes, tx.touched = tx.changes[:changes], tx.touched[:touched]
		clear(tx.recent[:])
	}
	return err
}

// repeats reports whether a topic has just been touched, which spares most touches a search of the marks.
// A key's mark can be removed again in the same command, so it never counts.
func (tx *tx) repeats(t Topic) bool {
	if t.kind != kindKey && slices.Contains(tx.recent[:], t) {
		return true
	}
	copy(tx.recent[1:], tx.recent[:])
	tx.recent[0] = t
	return false
}
