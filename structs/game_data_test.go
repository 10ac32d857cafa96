package structs

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestCounterActions(t *testing.T) {
	before := GameCounter{Count: 1, Capacity: 3}
	for name, tc := range map[string]struct {
		action CounterAction
		want   GameCounter
		code   Code
	}{
		"fill":              {CounterAction{Add: 2}, GameCounter{3, 3}, ""},
		"empty":             {CounterAction{Add: -1}, GameCounter{0, 3}, ""},
		"overfill":          {CounterAction{Add: 3}, before, Conflict},
		"below zero":        {CounterAction{Add: -2}, before, Conflict},
		"overflow":          {CounterAction{Add: math.MaxInt64}, before, Conflict},
		"shrink":            {CounterAction{Capacity: new(int64(0))}, GameCounter{0, 0}, ""},
		"all three":         {CounterAction{Capacity: new(int64(9)), Count: new(int64(8)), Add: 1}, GameCounter{9, 9}, ""},
		"count too high":    {CounterAction{Capacity: new(int64(5)), Count: new(int64(6))}, before, Invalid},
		"negative capacity": {CounterAction{Capacity: new(int64(-1))}, before, Invalid},
	} {
		d := runningGame().GameData
		if err := d.UpdateCounter("rooms", tc.action); CodeOf(err) != tc.code || d.Counters["rooms"] != tc.want {
			t.Errorf("%s: got %v, %v; want %v, %q", name, d.Counters["rooms"], err, tc.want, tc.code)
		}
	}
}

func TestListActions(t *testing.T) {
	for name, tc := range map[string]struct {
		action ListAction
		want   string
		code   Code
	}{
		"fill":         {ListAction{Add: []string{"a", "c", "c"}}, "{[a b c] 3}", ""},
		"overfill":     {ListAction{Add: []string{"c", "d"}}, "{[a b] 3}", Conflict},
		"swap":         {ListAction{Remove: []string{"a", "x"}, Add: []string{"c", "d"}}, "{[b c d] 3}", ""},
		"replace":      {ListAction{Clear: true, Add: []string{"z"}}, "{[z] 3}", ""},
		"shrink":       {ListAction{Capacity: new(int64(1))}, "{[a] 1}", ""},
		"largest":      {ListAction{Capacity: new(int64(MaxListCapacity))}, "{[a b] 1000}", ""},
		"too large":    {ListAction{Capacity: new(int64(MaxListCapacity + 1))}, "{[a b] 3}", Invalid},
		"less than no": {ListAction{Capacity: new(int64(-1))}, "{[a b] 3}", Invalid},
	} {
		d := runningGame().GameData
		if err := d.UpdateList("players", tc.action); CodeOf(err) != tc.code || fmt.Sprint(d.Lists["players"]) != tc.want {
			t.Errorf("%s: got %v, %v; want %s, %q", name, d.Lists["players"], err, tc.want, tc.code)
		}
	}
}

func numberedPairs(count int) map[string]string {
	pairs := map[string]string{}
	for i := range count {
		pairs[fmt.Sprint("k", i)] = "v"
	}
	return pairs
}

func TestGameDataIsBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		patch GamePatch
		want  Code
	}{
		"most labels":     {GamePatch{Labels: numberedPairs(MaxGameKeys)}, ""},
		"too many labels": {GamePatch{Labels: numberedPairs(MaxGameKeys + 1)}, TooLarge},
		"long label":      {GamePatch{Labels: map[string]string{"k": strings.Repeat("v", MaxMetaValueBytes+1)}}, TooLarge},
		"most bytes":      {GamePatch{Annotations: map[string]string{"k": strings.Repeat("v", MaxGameBytes-1)}}, ""},
		"too many bytes":  {GamePatch{Annotations: map[string]string{"k": strings.Repeat("v", MaxGameBytes)}}, TooLarge},
		"no key":          {GamePatch{Annotations: map[string]string{"": "v"}}, Invalid},
		"undeclared":      {GamePatch{Counters: map[string]CounterAction{"rooms": {Add: 1}}}, NotFound},
	} {
		if _, err := (GameData{}).Patched(tc.patch); CodeOf(err) != tc.want {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestDeletionCost(t *testing.T) {
	const plain = "carrier.ocgi.dev/gs-deletion-cost"
	for want, annotations := range map[int64]map[string]string{
		math.MaxInt64: nil, math.MinInt64: {plain: "cheap"}, -4: {plain: "-4"},
		7: {plain: "1", "carrier.ocgi.dev/sdk-gs-deletion-cost": "7"}, 8: {"agones.dev/sdk-gs-deletion-cost": "8"},
	} {
		if got := (GameData{Annotations: annotations}).DeletionCost(); got != want {
			t.Errorf("%v costs %d, want %d", annotations, got, want)
		}
	}
}

func TestCatalogMeta(t *testing.T) {
	g := playGame(t, "ready", "claim", "unretire")
	g.Labels = map[string]string{
		"map": "dust", AgonesKeyPrefix + "map": "sand", "a.b/é": "1", "a-b-c": "2", "a.b.c": "3", strings.Repeat("k", MaxMetaKeyBytes): "4",
	}
	want := map[string]string{
		"claim": "allocated", "draining": "false", "tier": "gold", "condition_muster_ready": "true", "condition_retired": "false",
		"label_map": "dust", "label_sdk_map": "sand", "label_a_b__": "1", "label_a_b_c": "2",
	}
	if got := g.CatalogMeta(map[string]string{"tier": "gold", "claim": "mine"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	g.Labels = numberedPairs(MaxGameKeys)
	full := g.CatalogMeta(numberedPairs(10))
	if err := ValidateMeta("meta", full); err != nil || len(full) != MaxMetaPairs || full["condition_retired"] != "false" {
		t.Errorf("with the most labels, got %v, %v", full, err)
	}
}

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
		testutil.ErrorContains(t, request.Validate(), want)
	}
}
