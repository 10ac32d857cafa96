package claims

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// server is a container that some claim could have, now or once its keeper has answered.
type server struct {
	container *structs.Container
	// seen is nil until a claim has looked at it. Most are never looked at, and a copy of each would add a fifth to the leader's heap.
	seen    *structs.GameServer
	offered bool
}

// view shows it as it will be if its offer is accepted.
func (s *server) view() *structs.GameServer {
	if s.seen == nil {
		s.seen = s.container.GameServer()
	}
	return s.seen
}

// state returns GameShutdown for one that admits no claim. s may be nil.
func (s *server) state() structs.GameState {
	if s == nil {
		return structs.GameShutdown
	}
	unkept := *s // so that the view is not kept
	g := unkept.view()
	if state := g.State(); g.Drain.Admits(state == structs.GameAllocated) {
		return state
	}
	return structs.GameShutdown
}

// site is a fleet's servers on one node, by ID.
type site struct {
	node             string
	ready, allocated btree.Map[string, *server]
}

func (s *site) servers(allocated bool) *btree.Map[string, *server] {
	if allocated {
		return &s.allocated
	}
	return &s.ready
}

// busier is the order in which packed claims take nodes. Distributed ones go the other way.
func busier(a, b *site) bool {
	return cmp.Or(
		cmp.Compare(b.allocated.Len(), a.allocated.Len()), cmp.Compare(b.ready.Len(), a.ready.Len()), cmp.Compare(a.node, b.node),
	) < 0
}

// fleet keeps its sites in order, so that a claim finds the best without looking at the rest.
type fleet struct {
	sites map[string]*site
	// ranked has, by whether they are allocated, the sites with any such server.
	ranked map[bool]*btree.BTreeG[*site]
	count  map[bool]int
}

// pool is the servers that can be claimed, by fleet.
type pool map[string]*fleet

// put files a container by its state, or takes it out if it is nil or of no use to any claim.
func (st pool) put(c structs.Identity, s *server) {
	state := s.state()
	useful := state == structs.GameReady || state == structs.GameAllocated
	f := st[c.Application]
	if f == nil && !useful {
		return
	} else if f == nil {
		unlocked := btree.Options{NoLocks: true}
		f = &fleet{sites: map[string]*site{}, count: map[bool]int{}, ranked: map[bool]*btree.BTreeG[*site]{
			false: btree.NewBTreeGOptions(busier, unlocked), true: btree.NewBTreeGOptions(busier, unlocked),
		}}
		st[c.Application] = f
	}
	at := cmp.Or(f.sites[c.Node], &site{node: c.Node})
	for allocated, ranked := range f.ranked {
		ranked.Delete(at)
		f.count[allocated] -= at.servers(allocated).Len()
	}
	delete(f.sites, c.Node)
	at.ready.Delete(c.ID)
	at.allocated.Delete(c.ID)
	if useful {
		at.servers(state == structs.GameAllocated).Set(c.ID, s)
	}
	for allocated, ranked := range f.ranked {
		if n := at.servers(allocated).Len(); n > 0 {
			f.count[allocated] += n
			ranked.Set(at)
			f.sites[c.Node] = at
		}
	}
	if len(f.sites) == 0 {
		delete(st, c.Application)
	}
}

// matching yields the servers that a selector matches and that can take the request's
// changes, the best first. Only priorities make it look further than its caller does.
func (st pool) matching(r *structs.GameRequest, selector structs.GameSelector, mayClaim func(fleet string) bool) iter.Seq[*server] {
	return func(yield func(*server) bool) {
		names := []string{selector.Fleet}
		if selector.Fleet == "" {
			names = slices.DeleteFunc(slices.Sorted(maps.Keys(st)), func(name string) bool { return !mayClaim(name) })
		}
		for _, name := range names {
			if f := st[name]; f != nil && !f.walk(r, selector, yield) {
				return
			}
		}
	}
}

// walk reports whether yield wants more.
func (f *fleet) walk(r *structs.GameRequest, selector structs.GameSelector, yield func(*server) bool) bool {
	more, scan := true, f.ranked[selector.Allocated].Scan
	if r.Distributed {
		scan = f.ranked[selector.Allocated].Reverse
	}
	var rivals []*server
	scan(func(at *site) bool {
		at.servers(selector.Allocated).Scan(func(_ string, s *server) bool {
			if len(r.Priorities) > 0 {
				rivals = append(rivals, s)
			} else if selector.Takes(s.view(), r.Patch) {
				more = yield(s)
			}
			return more
		})
		if more && !r.Distributed { // packing puts the node before the priorities
			more, rivals = byPriority(r, selector, rivals, yield), nil
		}
		return more
	})
	return more && byPriority(r, selector, rivals, yield)
}

func byPriority(r *structs.GameRequest, selector structs.GameSelector, rivals []*server, yield func(*server) bool) bool {
	if len(rivals) == 0 {
		return true
	}
	views, byView := make([]*structs.GameServer, len(rivals)), map[*structs.GameServer]*server{}
	for i, s := range rivals {
		views[i], byView[s.view()] = s.view(), s
	}
	one := *r
	one.Selectors = []structs.GameSelector{selector}
	for _, candidate := range one.Candidates(views) {
		if !yield(byView[candidate.Server]) {
			return false
		}
	}
	return true
}
