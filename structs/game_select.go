package structs

import (
	"cmp"
	"math"
	"slices"
)

// MaxGameSelectors bounds a request's selectors, and its priorities.
const MaxGameSelectors = 32

// GameRequest says which game server a claim wants, and what to change in it.
type GameRequest struct {
	// Selectors are in order of preference.
	Selectors []GameSelector `codec:"selectors,omitempty" json:",omitempty"`
	// Distributed spreads claims over the nodes, rather than fill one after another.
	Distributed bool           `codec:"distributed,omitempty" json:",omitempty"`
	Priorities  []GamePriority `codec:"priorities,omitempty" json:",omitempty"`
	// Patch is applied in the same step as the claim. A server that cannot take all of it is passed over.
	Patch GamePatch `codec:"patch" json:",omitzero"`
}

// GameSelector matches the game servers that can be claimed and meet all of its terms.
type GameSelector struct {
	Fleet string `codec:"fleet,omitempty" json:",omitempty"`
	// Allocated asks to join a server that is claimed already, in place of a ready one.
	Allocated bool                    `codec:"allocated,omitempty" json:",omitempty"`
	Labels    map[string]string       `codec:"labels,omitempty" json:",omitempty"`
	Counters  ByName[CounterSelector] `codec:"counters,omitempty" json:",omitempty"`
	Lists     ByName[ListSelector]    `codec:"lists,omitempty" json:",omitempty"`
}

// CounterSelector bounds a counter's count, and the room that it has left.
type CounterSelector struct {
	Count     GameRange `codec:"count"`
	Available GameRange `codec:"available"`
}

// ListSelector bounds the room that a list has left, and may name a value that it must have.
type ListSelector struct {
	Contains  string    `codec:"contains,omitempty"`
	Available GameRange `codec:"available"`
}

// GameRange includes both of its ends. A Max of 0 means none.
type GameRange struct {
	Min int64 `codec:"min,omitempty"`
	Max int64 `codec:"max,omitempty"`
}

// GamePriority orders servers by the room left in a counter or a list, the least first.
//
// GamePriority orders game servers by the room left in a counter or a list, the
// least first. Those that lack it come last in either direction.
type GamePriority struct {
	Name       string `codec:"name"`
	List       bool   `codec:"list,omitempty"`
	Descending bool   `codec:"descending,omitempty"`
}

// GameCandidate is a game server that could take a claim, with the first selector that it matches.
type GameCandidate struct {
	Server   *GameServer
	Selector GameSelector
}

// Matches reports whether a claim with this selector may have g.
func (s GameSelector) Matches(g *GameServer) bool {
	want := GameReady
	if s.Allocated {
		want = GameAllocated
	}
	return (s.Fleet == "" || s.Fleet == g.Identity.Application) && g.Drain.Admits(s.Allocated) &&
		matchAll(s.Labels, g.Labels, func(want, have string) bool { return want == have }) &&
		matchAll(s.Counters, g.Counters, CounterSelector.matches) &&
		matchAll(s.Lists, g.Lists, ListSelector.matches) &&
		g.State() == want && g.gatesAllowClaims()
}

// gatesAllowClaims lets a game that allocated itself be joined without ever having called MarkReady.
func (g *GameServer) gatesAllowClaims() bool {
	c := g.container()
	return !slices.ContainsFunc(c.ReadinessGates, func(gate string) bool { return gate != ConditionReady && !c.Condition(gate).True })
}

func matchAll[Term, V any](terms map[string]Term, values map[string]V, matches func(Term, V) bool) bool {
	for name, term := range terms {
		if value, ok := values[name]; !ok || !matches(term, value) {
			return false
		}
	}
	return true
}

func (s CounterSelector) matches(c GameCounter) bool {
	return s.Count.includes(c.Count) && s.Available.includes(c.Available())
}

func (s ListSelector) matches(l GameList) bool {
	return s.Available.includes(l.Available()) && (s.Contains == "" || l.Contains(s.Contains))
}

func (r GameRange) includes(n int64) bool { return n >= r.Min && (r.Max == 0 || n <= r.Max) }

// Candidates returns the game servers that match and can take the whole patch,
// the best first. Its argument includes the claimed ones, which show how busy each node is.
func (r *GameRequest) Candidates(servers []*GameServer) []GameCandidate {
	selectors := r.Selectors
	if len(selectors) == 0 {
		selectors = []GameSelector{{}}
	}
	matching := make([][]*GameServer, len(selectors))
	for _, g := range servers {
		if i := slices.IndexFunc(selectors, func(s GameSelector) bool { return s.Matches(g) }); i >= 0 {
			if _, err := g.Patched(r.Patch); err == nil {
				matching[i] = append(matching[i], g)
			}
		}
	}
	var candidates []GameCandidate
	order := r.order(servers)
	for i, group := range matching {
		slices.SortFunc(group, order)
		for _, g := range group {
			candidates = append(candidates, GameCandidate{Server: g, Selector: selectors[i]})
		}
	}
	return candidates
}

func (r *GameRequest) order(servers []*GameServer) func(a, b *GameServer) int {
	allocated, ready := map[string]int{}, map[string]int{}
	for _, g := range servers {
		if state := g.State(); state == GameAllocated {
			allocated[g.Identity.Node]++
		} else if state == GameReady {
			ready[g.Identity.Node]++
		}
	}
	return func(a, b *GameServer) int {
		busier := cmp.Compare(allocated[b.Identity.Node], allocated[a.Identity.Node])
		byID := cmp.Compare(a.Identity.ID, b.Identity.ID)
		if r.Distributed {
			return cmp.Or(r.byPriority(a, b), -busier, byID)
		}
		return cmp.Or(busier, cmp.Compare(ready[b.Identity.Node], ready[a.Identity.Node]), r.byPriority(a, b), byID)
	}
}

func (r *GameRequest) byPriority(a, b *GameServer) int {
	for _, p := range r.Priorities {
		roomA, hasA := p.room(a)
		roomB, hasB := p.room(b)
		switch {
		case hasA && !hasB:
			return -1
		case hasB && !hasA:
			return 1
		case roomA != roomB && p.Descending:
			return cmp.Compare(roomB, roomA)
		case roomA != roomB:
			return cmp.Compare(roomA, roomB)
		}
	}
	return 0
}

func (p GamePriority) room(g *GameServer) (int64, bool) {
	if p.List {
		list, ok := g.Lists[p.Name]
		return list.Available(), ok
	}
	counter, ok := g.Counters[p.Name]
	return counter.Available(), ok
}

// Validate refuses a request that no game server could ever meet.
func (r *GameRequest) Validate() error {
	if len(r.Selectors) > MaxGameSelectors || len(r.Priorities) > MaxGameSelectors {
		return Errorf(TooLarge, "the claim has %d selectors and %d priorities; the limit for each is %d",
			len(r.Selectors), len(r.Priorities), MaxGameSelectors)
	}
	for _, s := range r.Selectors {
		if err := s.validate(); err != nil {
			return err
		}
	}
	for _, p := range r.Priorities {
		if err := ValidateName("priority name", p.Name); err != nil {
			return err
		}
	}
	return r.Patch.validate()
}

func (s GameSelector) validate() error {
	return cmp.Or(
		GameData{Labels: s.Labels}.Validate(), validateGameKeys("counter", s.Counters), validateGameKeys("list", s.Lists),
		firstError(s.Counters, func(name string, c CounterSelector) error {
			return cmp.Or(c.Count.validate(name), c.Available.validate(name))
		}),
		firstError(s.Lists, func(name string, l ListSelector) error { return l.Available.validate(name) }),
	)
}

func (r GameRange) validate(name string) error {
	if r.Min < 0 || r.Max != 0 && r.Max < r.Min {
		return Errorf(Invalid, "the selector for %q asks for %d to %d; give a minimum of 0 or more, and a maximum no lower, or 0 for none",
			name, r.Min, r.Max)
	}
	return nil
}

// validate tries the patch on the data that would be likeliest to take it.
func (p GamePatch) validate() error {
	var roomy GameData
	for name, action := range p.Counters {
		counter := GameCounter{Capacity: math.MaxInt64}
		if action.Add < 0 {
			counter.Count = counter.Capacity
		}
		putKey(&roomy.Counters, name, counter)
	}
	for name := range p.Lists {
		putKey(&roomy.Lists, name, GameList{Capacity: MaxListCapacity})
	}
	if _, err := roomy.Patched(p); err != nil {
		return Errorf(Invalid, "no game server could take the claim's changes: %v", err)
	}
	return nil
}
