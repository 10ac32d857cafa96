package structs

import (
	"fmt"
	"maps"
	"slices"
)

// PoolConstraints returns what the nodes of the queue's own pool have in common.
func (q *QueueSpec) PoolConstraints() []Constraint {
	if len(q.Pool) == 0 {
		return nil
	}
	return Each(slices.Sorted(maps.Keys(q.Pool)), func(key string) Constraint { return Constraint{Key: key, In: []string{q.Pool[key]}} })
}

// Meets reports whether the worker meets all the constraints. w may be nil.
func (w *Worker) Meets(constraints []Constraint) bool {
	return w != nil && !slices.ContainsFunc(constraints, func(c Constraint) bool { return !c.MetBy(w) })
}

// Promised returns the most that sibling queues can be guaranteed of any one node. Pools that differ only in their values share none.
func Promised(siblings []*QueueSpec) (total Share) {
	sums, largest := map[string]Share{}, map[string]Share{}
	for _, q := range siblings {
		keys, pool := fmt.Sprint(slices.Sorted(maps.Keys(q.Pool))), fmt.Sprintf("%q", q.Pool)
		sums[pool] = Share{CPU: sums[pool].CPU + q.Guarantee.CPU, Memory: sums[pool].Memory + q.Guarantee.Memory}
		largest[keys] = Share{CPU: max(largest[keys].CPU, sums[pool].CPU), Memory: max(largest[keys].Memory, sums[pool].Memory)}
	}
	for _, share := range largest {
		total = Share{CPU: total.CPU + share.CPU, Memory: total.Memory + share.Memory}
	}
	return total
}

func (q *QueueSpec) validatePool() error {
	at := FieldPath{"pool"}
	if len(q.Pool) > MaxConstraints {
		return at.Refuse("there are %d keys; the limit is %d", len(q.Pool), MaxConstraints)
	} else if _, byName := q.Pool[NodeKey]; byName {
		return at.Refuse(`a pool goes by metadata, and not by a node's name; give its nodes -node-meta pool:NAME, and write { pool = "NAME" }`)
	} else if err := ValidateMeta("its", q.Pool); err != nil {
		return at.Refuse("%v", err)
	}
	return nil
}
