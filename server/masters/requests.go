package masters

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// requests is what a master stands to be granted. The rows of one want overlap: the one
// for structs.Anywhere has the total, and the others say where that many would be best.
type requests struct {
	wants   map[structs.Want]rows
	avoided map[string]bool
}

// rows holds one want's requests by folded place.
type rows map[string]wire.ResourceRequest

// with returns the requests as a call leaves them, and does not change these.
func (r requests) with(call *wire.Allocating) (requests, error) {
	next := requests{wants: map[structs.Want]rows{}, avoided: map[string]bool{}}
	maps.Copy(next.avoided, r.avoided)
	for _, place := range call.Avoid {
		next.avoided[structs.Fold(place)] = true
	}
	for _, place := range call.Allow {
		delete(next.avoided, structs.Fold(place))
	}
	for want, rs := range r.wants {
		next.wants[want] = maps.Clone(rs)
	}
	for _, ask := range call.Asks {
		next.set(ask)
	}
	size := len(next.avoided)
	for want, rs := range next.wants {
		maps.DeleteFunc(rs, func(_ string, row wire.ResourceRequest) bool { return row.Count == 0 })
		if size += len(rs); len(rs) == 0 {
			delete(next.wants, want)
		}
	}
	if size > wire.MaxRequests || len(next.wants) > wire.MaxWants {
		return r, structs.Errorf(structs.TooLarge, "that makes %d standing asks of %d priorities and request IDs; the limits are %d and %d, so cancel some",
			size, len(next.wants), wire.MaxRequests, wire.MaxWants)
	}
	return next, nil
}

func (r requests) set(row wire.ResourceRequest) {
	if r.wants[row.Want] == nil {
		r.wants[row.Want] = rows{}
	}
	r.wants[row.Want][structs.Fold(row.Place)] = row
}

func hostNames(w *structs.Worker) []string { return []string{structs.Fold(w.Node), w.Address} }

func placesOf(w *structs.Worker) []string { return append(hostNames(w), structs.Fold(w.Rack())) }

// meet counts down the rows that a grant on w meets, and returns them as they were.
func (r requests) meet(want structs.Want, w *structs.Worker) (met []wire.ResourceRequest) {
	places := []string{wire.Anywhere}
	if w != nil {
		places = slices.Compact(append(places, placesOf(w)...))
	}
	for _, place := range places {
		if row := r.wants[want][place]; row.Count > 0 {
			met = append(met, row)
			row.Count--
			r.set(row)
		}
	}
	return met
}

// putBack undoes meet.
func (r requests) putBack(met []wire.ResourceRequest) {
	for _, row := range met {
		row.Count = r.wants[row.Want][structs.Fold(row.Place)].Count + 1
		r.set(row)
	}
}

// namePlaces reports whether the asks depend on which nodes there are.
func (r requests) namePlaces() bool {
	for _, rs := range r.wants {
		if len(rs) > 1 || len(r.avoided) > 0 {
			return true
		}
	}
	return false
}

// ask adds the requests to a plan. Each container needs what base does, apart from its size.
func (r requests) ask(plan *Plan, base structs.Need, workers []*structs.Worker) {
	var avoided []string
	for _, w := range workers {
		if slices.ContainsFunc(placesOf(w), func(place string) bool { return r.avoided[place] }) {
			avoided = append(avoided, w.Node)
		}
	}
	if len(avoided) > 0 {
		base.Constraints = slices.Concat(base.Constraints, []structs.Constraint{{Key: structs.NodeKey, NotIn: avoided}})
	}
	wants := slices.SortedFunc(maps.Keys(r.wants), func(a, b structs.Want) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.RequestID, b.RequestID))
	})
	for _, want := range wants {
		total := r.wants[want][wire.Anywhere]
		if total.Count == 0 {
			continue
		}
		ask := structs.Ask{ID: int(want.RequestID), Priority: want.Priority, Want: want, Need: base, Count: total.Count}
		ask.Need.Resources = total.Resources
		r.wants[want].locate(&ask, workers)
		if plan.Withheld += total.Count - ask.Count; ask.Count == 0 {
			plan.Waiting = "its master asks only for nodes that the cluster does not have, or for more than it has named nodes for"
		}
		plan.Asks = append(plan.Asks, ask)
	}
}

// locate steers an ask to the places that the rows name. It asks for no more at once than the
// smallest of them does, since that place is no longer wanted once its row is met.
func (rs rows) locate(ask *structs.Ask, workers []*structs.Worker) {
	var hosts, inRacks []string
	for _, w := range workers {
		for _, place := range placesOf(w) {
			row := rs[place]
			if row.Count == 0 {
				continue
			}
			if ask.Count = min(ask.Count, row.Count); !strings.HasPrefix(place, "/") {
				hosts = append(hosts, w.Node)
			} else if !row.Strict {
				inRacks = append(inRacks, w.Node)
			}
		}
	}
	for _, nodes := range [][]string{hosts, inRacks} {
		if len(nodes) > 0 && len(nodes) < len(workers) {
			ask.Prefer = append(ask.Prefer, structs.Constraint{Key: structs.NodeKey, In: nodes})
		}
	}
	switch allowed := slices.Concat(hosts, inRacks); {
	case !rs[wire.Anywhere].Strict:
	case len(allowed) == 0:
		ask.Count = 0
	default:
		ask.Need.Constraints = slices.Concat(ask.Need.Constraints, []structs.Constraint{{Key: structs.NodeKey, In: allowed}})
	}
}
