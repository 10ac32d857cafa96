package structs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Quantity is what queues share: CPU, memory, and each kind of counted resource. Copies share Counted, so it is never changed.
type Quantity struct {
	Resources
	Counted map[string]int `codec:"counted,omitempty" json:",omitempty"`
}

// Quantity returns what a lease counts for in its queue.
func (l Lease) Quantity() Quantity { return Quantity{l.Resources, l.Counted} }

// Quantity returns what a container with this need would count for in its queue.
func (n Need) Quantity() Quantity { return Quantity{n.Resources, n.Counted} }

// SharedQuantity is Shared with the counted resources.
func (w *Worker) SharedQuantity() Quantity {
	if w == nil || w.SilentSince != 0 {
		return Quantity{}
	}
	return Quantity{w.Capacity, w.Counted}
}

// IsZero reports whether it is nothing at all.
func (q Quantity) IsZero() bool { return q.Resources == Resources{} && len(q.Counted) == 0 }

// Plus returns q+other.
func (q Quantity) Plus(other Quantity) Quantity {
	return Quantity{q.Resources.Plus(other.Resources), addCounts(q.Counted, other.Counted, +1)}
}

// Minus returns q-other.
func (q Quantity) Minus(other Quantity) Quantity {
	return Quantity{q.Resources.Minus(other.Resources), addCounts(q.Counted, other.Counted, -1)}
}

// addCounts changes neither map, and leaves out what comes to nothing.
func addCounts(counts, more map[string]int, sign int) map[string]int {
	if len(more) == 0 {
		return counts
	}
	sum := make(map[string]int, len(counts)+len(more))
	maps.Copy(sum, counts)
	for name, n := range more {
		if sum[name] += sign * n; sum[name] == 0 {
			delete(sum, name)
		}
	}
	if len(sum) == 0 {
		return nil
	}
	return sum
}

// Times returns n of q. Even with 0 it names the same kinds.
func (q Quantity) Times(n int) Quantity {
	return Quantity{Resources{CPU: q.CPU * MilliCPU(n), Memory: q.Memory * Bytes(n)}, mapCounts(q.Counted, func(_ string, count int) int { return count * n })}
}

func mapCounts(counts map[string]int, convert func(name string, count int) int) map[string]int {
	if len(counts) == 0 {
		return nil
	}
	converted := make(map[string]int, len(counts))
	for name, count := range counts {
		converted[name] = convert(name, count)
	}
	return converted
}

// For leaves out the counted resources that other does not name. A queue that has too many GPUs may still have more CPU.
func (q Quantity) For(other Quantity) Quantity {
	return Quantity{q.Resources, mapCounts(other.Counted, func(name string, _ int) int { return q.Counted[name] })}
}

// Within reports whether q is no more than limit. A kind that limit does not name is not limited.
func (q Quantity) Within(limit Quantity) bool {
	return q.Resources.Within(limit.Resources) && q.CountedBeyond(limit) == ""
}

// CountedBeyond returns the first kind, by name, of which q has more than limit, or "".
func (q Quantity) CountedBeyond(limit Quantity) (first string) {
	for name, n := range q.Counted {
		if most, named := limit.Counted[name]; named && n > most && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// DominantShare returns the largest of the shares that q is of whole.
func (q Quantity) DominantShare(whole Quantity) float64 {
	share := q.Resources.DominantShare(whole.Resources)
	for name, n := range q.Counted {
		if all := whole.Counted[name]; all > 0 {
			share = max(share, float64(n)/float64(all))
		}
	}
	return share
}

func (q Quantity) String() string {
	parts := []string{q.Resources.String()}
	for _, name := range slices.Sorted(maps.Keys(q.Counted)) {
		parts = append(parts, fmt.Sprintf("with %d %s", q.Counted[name], name))
	}
	return strings.Join(parts, ", ")
}

// OfQuantity is Of. Counted resources go by the share of CPU, to the nearest whole one.
func (s Share) OfQuantity(q Quantity) Quantity {
	return Quantity{s.Of(q.Resources), mapCounts(q.Counted, func(_ string, n int) int { return int(s.CPU.of(2*int64(n))+1) / 2 })}
}
