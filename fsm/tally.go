package fsm

import (
	"iter"
	"strings"
)

// amount is what a tally adds up.
type amount[A any] interface {
	comparable
	Plus(A) A
	Minus(A) A
}

// tally keeps sums over the rows of a table, by key, as the rows change.
// Like a secondary index, it is in no snapshot and is rebuilt as one is loaded.
type tally[T any, A amount[A]] struct {
	sums index[A]
	// part returns what a row adds, and under which key.
	part func(*T) (key string, add A)
}

func newTally[T any, A amount[A]](t *table[T], part func(*T) (string, A)) *tally[T, A] {
	ty := &tally[T, A]{sums: index[A]{slot: newSlot[A]()}, part: part}
	t.derived = append(t.derived, ty.replace)
	return ty
}

func (t *tally[T, A]) replace(s *State, before, after *T) {
	var (
		oldKey, newKey string
		zero, was, is  A
	)
	if before != nil {
		oldKey, was = t.part(before)
	}
	if after != nil {
		newKey, is = t.part(after)
	}
	if oldKey == newKey {
		t.add(s, newKey, is.Minus(was))
	} else {
		t.add(s, oldKey, zero.Minus(was))
		t.add(s, newKey, is)
	}
}

func (t *tally[T, A]) add(s *State, key string, more A) {
	var zero A
	if more == zero {
		return
	}
	if sum := t.get(s, key).Plus(more); sum == zero {
		t.sums.move(s, key, "", nil)
	} else {
		t.sums.move(s, "", key, &sum)
	}
}

func (t *tally[T, A]) get(s *State, key string) (sum A) {
	if stored := t.sums.get(s, key); stored != nil {
		return *stored
	}
	return sum
}

// scan yields the sums whose keys start with prefix, each with the rest of its key.
func (t *tally[T, A]) scan(s *State, prefix string) iter.Seq2[string, A] {
	return func(yield func(string, A) bool) {
		t.sums.rows(s).Ascend(prefix, func(key string, sum *A) bool {
			rest, ok := strings.CutPrefix(key, prefix)
			return ok && yield(rest, *sum)
		})
	}
}

// total adds up the sums whose keys start with prefix.
func (t *tally[T, A]) total(s *State, prefix string) (total A) {
	for _, sum := range t.scan(s, prefix) {
		total = total.Plus(sum)
	}
	return total
}

// number is an amount with nothing else to it.
type number int64

func (n number) Plus(other number) number  { return n + other }
func (n number) Minus(other number) number { return n - other }

// newCounts is newTally for rows that each add to several sums, by names under a common prefix.
// It passes over a change after which a row is the same, by that test.
func newCounts[T any](t *table[T], part func(*T) (prefix string, counts map[string]int), same func(a, b *T) bool) *tally[T, number] {
	ty := &tally[T, number]{sums: index[number]{slot: newSlot[number]()}}
	partOf := func(row *T) (string, map[string]int) {
		if row == nil {
			return "", nil
		}
		return part(row)
	}
	t.derived = append(t.derived, func(s *State, before, after *T) {
		if before != nil && after != nil && same(before, after) {
			return
		}
		oldPrefix, was := partOf(before)
		newPrefix, is := partOf(after)
		for name, n := range was {
			ty.add(s, oldPrefix+name, number(-n))
		}
		for name, n := range is {
			ty.add(s, newPrefix+name, number(n))
		}
	})
	return ty
}
