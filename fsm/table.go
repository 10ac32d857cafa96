package fsm

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// index orders the rows of a table by one key.
type index[T any] struct {
	slot int
	// key returns a row's unique key, or "" to leave the row out.
	key func(*T) string
}

func (ix *index[T]) rows(s *State) *rows[T] { return s.trees[ix.slot].(*rows[T]) }

func (ix *index[T]) get(s *State, key string) *T {
	row, _ := ix.rows(s).Get(key)
	return row
}

// scan yields the rows whose keys start with prefix, in order. The table must
// not change meanwhile; a command that changes it loops over list instead.
func (ix *index[T]) scan(s *State, prefix string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		ix.rows(s).Ascend(prefix, func(key string, row *T) bool {
			return strings.HasPrefix(key, prefix) && yield(row)
		})
	}
}

// skipScan visits the rows whose keys start with prefix, in order. Where visit
// returns a prefix of the row's key, the other rows that have it are passed over.
func (ix *index[T]) skipScan(s *State, prefix string, visit func(*T) (skip string)) {
	for from, more := prefix, true; more; {
		more = false
		ix.rows(s).Ascend(from, func(key string, row *T) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			skip := visit(row)
			from, more = firstAfter(skip)
			return skip == ""
		})
	}
}

// firstAfter returns the least key that follows all those with a prefix, if there is one.
func firstAfter(prefix string) (string, bool) {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1}), true
		}
	}
	return "", false
}

func (ix *index[T]) list(s *State, prefix string) []*T { return slices.Collect(ix.scan(s, prefix)) }

func (ix *index[T]) first(s *State, prefix string) *T {
	for row := range ix.scan(s, prefix) {
		return row
	}
	return nil
}

func (ix *index[T]) replace(s *State, before, after *T) {
	var oldKey, newKey string
	if before != nil {
		oldKey = ix.key(before)
	}
	if after != nil {
		newKey = ix.key(after)
	}
	ix.move(s, oldKey, newKey, after)
}

func (ix *index[T]) move(s *State, oldKey, newKey string, row *T) {
	r := ix.rows(s)
	if oldKey != "" && oldKey != newKey {
		r.Delete(oldKey)
		r.shared = nil
	}
	if newKey != "" {
		r.Set(newKey, row)
		r.shared = nil
	}
}

// table holds the records of one type, and knows their form in a snapshot.
type table[T any] struct {
	index[T]
	name string
	// since is the format version that brought it. It has no rows before.
	since int
	// derived brings each secondary index and tally in step with a change.
	derived []func(s *State, before, after *T)
	indexes func(*T) *structs.RaftIndex
	// touch names the topics whose results depend on a row. It may be nil.
	touch func(*tx, *T)
	// intern, if set, lets a row that is about to be stored share memory with others. It changes no value.
	intern func(*State, *T)
}

type record[T any] interface {
	*T
	Indexes() *structs.RaftIndex
}

// tables holds every table by its name in snapshots.
var tables = map[string]storedTable{}

func newTable[T any, P record[T]](name string, key func(*T) string, touch func(*tx, *T)) *table[T] {
	if tables[name] != nil {
		panic("fsm: two tables are named " + name)
	}
	t := &table[T]{
		index:   index[T]{slot: newSlot[T](), key: key},
		name:    name,
		since:   structs.Format1,
		indexes: func(row *T) *structs.RaftIndex { return P(row).Indexes() },
		touch:   touch,
	}
	tables[name] = t
	return t
}

// from names the format version that brings the table.
func (t *table[T]) from(format int) *table[T] {
	t.since = format
	return t
}

// by declares a secondary index.
func (t *table[T]) by(key func(*T) string) *index[T] {
	ix := &index[T]{slot: newSlot[T](), key: key}
	t.derived = append(t.derived, ix.replace)
	return ix
}

// edit returns a copy of a row to change and put, or nil.
func (t *table[T]) edit(tx *tx, key string) *T {
	if row := t.get(tx.State, key); row != nil {
		return new(*row)
	}
	return nil
}

// put stores row, which the caller gives up, and sets its RaftIndex. A row equal
// to the stored one changes nothing and wakes nobody. One that this command has
// written already is not compared again.
func (t *table[T]) put(tx *tx, row *T) (changed bool) {
	before, indexes := t.get(tx.State, t.key(row)), t.indexes(row)
	if before == row {
		panic("fsm: a stored row of " + t.name + " was changed in place")
	}
	if before == nil {
		indexes.CreateIndex = tx.index
	} else if *indexes = *t.indexes(before); indexes.ModifyIndex != tx.index && reflect.DeepEqual(before, row) {
		return false
	}
	if indexes.ModifyIndex = tx.index; t.intern != nil {
		t.intern(tx.State, row)
	}
	t.change(tx, before, row)
	return true
}

// remove deletes a stored row, and does nothing for nil.
func (t *table[T]) remove(tx *tx, row *T) {
	if row != nil {
		t.change(tx, row, nil)
	}
}

func (t *table[T]) change(tx *tx, before, after *T) {
	t.swap(tx.State, before, after)
	tx.changes = append(tx.changes, RowChange[T]{Before: before, After: after, table: t})
	for _, row := range [...]*T{before, after} {
		if row != nil && t.touch != nil {
			t.touch(tx, row)
		}
	}
}

func (t *table[T]) swap(s *State, before, after *T) {
	if after != nil { // a row keeps its key
		t.move(s, "", t.key(after), after)
	} else {
		t.move(s, t.key(before), "", nil)
	}
	for _, follow := range t.derived {
		follow(s, before, after)
	}
}

// Change is a RowChange of some table.
type Change interface {
	undo(*State)
}

// RowChange is one row's change. Before is nil for a new row, and After for a removed one.
type RowChange[T any] struct {
	Before, After *T
	table         *table[T]
}

// Row returns the newest form of the row.
func (c RowChange[T]) Row() *T {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

func (c RowChange[T]) undo(s *State) { c.table.swap(s, c.After, c.Before) }
