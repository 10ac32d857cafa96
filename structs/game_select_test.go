package structs

import (
	"strings"
	"testing"
)

func TestCandidates(t *testing.T) {
	// A server's node is the first letter of its ID.
	server := func(id string, rooms int64, steps ...string) *GameServer {
		g := playGame(t, steps...)
		g.Identity.ID, g.Identity.Node = id, id[:1]
		g.Labels, g.Counters = map[string]string{"node": id[:1]}, map[string]GameCounter{"rooms": {Count: rooms, Capacity: 3}}
		if rooms < 0 {
			g.Counters, g.Lists = nil, nil
		}
		return g
	}
	servers := []*GameServer{
		server("a1", -1, "ready"), server("b1", 0, "ready"), server("b2", 3, "ready"), server("c1", 1, "ready"), server("c2", 2, "allocate"),
		server("d1", 0), server("d2", 0, "reserve"), server("d3", 0, "shutdown"), server("e1", 0, "allocate", "drain"),
	}
	selecting := func(selectors ...GameSelector) GameRequest { return GameRequest{Selectors: selectors} }
	rooms := func(s CounterSelector) GameRequest {
		return selecting(GameSelector{Counters: map[string]CounterSelector{"rooms": s}})
	}
	players := func(s ListSelector) GameRequest {
		return selecting(GameSelector{Lists: map[string]ListSelector{"players": s}})
	}
	for name, tc := range map[string]struct {
		request GameRequest
		want    string
	}{
		"packed":            {GameRequest{}, "c1 b1 b2 a1"},
		"packed, fullest":   {GameRequest{Priorities: []GamePriority{{Name: "rooms"}}}, "c1 b2 b1 a1"},
		"distributed":       {GameRequest{Distributed: true}, "a1 b1 b2 c1"},
		"fullest":           {GameRequest{Distributed: true, Priorities: []GamePriority{{Name: "rooms"}}}, "b2 c1 b1 a1"},
		"emptiest":          {GameRequest{Distributed: true, Priorities: []GamePriority{{Name: "players", List: true}, {Name: "rooms", Descending: true}}}, "b1 c1 b2 a1"},
		"in order":          {selecting(GameSelector{Labels: map[string]string{"node": "a"}}, GameSelector{Allocated: true}, GameSelector{}), "a1 c2 c1 b1 b2"},
		"another fleet":     {selecting(GameSelector{Fleet: "lobby"}), ""},
		"count":             {rooms(CounterSelector{Count: GameRange{Min: 1, Max: 2}}), "c1"},
		"room":              {rooms(CounterSelector{Available: GameRange{Min: 2}}), "c1 b1"},
		"has a player":      {players(ListSelector{Contains: "a", Available: GameRange{Min: 1, Max: 1}}), "c1 b1 b2"},
		"lacks a player":    {players(ListSelector{Contains: "z"}), ""},
		"takes the actions": {GameRequest{Patch: GamePatch{Counters: map[string]CounterAction{"rooms": {Add: 3}}}}, "b1"},
	} {
		var ids []string
		for _, c := range tc.request.Candidates(servers) {
			ids = append(ids, c.Server.Identity.ID)
			if _, err := c.Server.Updated(Time(Hour), accepting(GameOffer{ClaimID: "new", Selector: c.Selector, Patch: tc.request.Patch})); err != nil {
				t.Errorf("%s: a candidate refuses the claim: %v", name, err)
			}
		}
		if got := strings.Join(ids, " "); got != tc.want || tc.request.Validate() != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, tc.request.Validate(), tc.want)
		}
	}
}

func TestHopelessRequestsAreRefused(t *testing.T) {
	for want, request := range map[string]GameRequest{
		"33 selectors":  {Selectors: make([]GameSelector, MaxGameSelectors+1)},
		"priority name": {Priorities: []GamePriority{{}}},
		"3 to 2":        {Selectors: []GameSelector{{Lists: map[string]ListSelector{"players": {Available: GameRange{Min: 3, Max: 2}}}}}},
		"capacity -1":   {Patch: GamePatch{Counters: map[string]CounterAction{"rooms": {Capacity: new(int64(-1))}}}},
		"no room":       {Patch: GamePatch{Lists: map[string]ListAction{"players": {Capacity: new(int64(0)), Add: []string{"a"}}}}},
	} {
		if err := request.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
