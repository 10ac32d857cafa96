package structs

import (
	"cmp"
	"fmt"
	"reflect"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

// runningGame has readiness gate ConditionReady and deletable gate "retired".
func runningGame() *GameServer {
	return &GameServer{
		Identity: Identity{ID: "g1", Application: "arena", ReadinessGates: []string{ConditionReady}, DeletableGates: []string{"retired"}},
		Process:  Process{StartedAt: 1},
		Game: Game{GameData: GameData{
			Counters: map[string]GameCounter{"rooms": {Count: 1, Capacity: 3}},
			Lists:    map[string]GameList{"players": {Values: []string{"a", "b"}, Capacity: 3}},
		}},
	}
}

func sure(change func(*GameServer, Time)) GameChange {
	return func(g *GameServer, now Time) error {
		change(g, now)
		return nil
	}
}

func accepting(offer GameOffer) GameChange {
	return func(g *GameServer, now Time) error { return g.Accept(offer, now) }
}

func setting(name string, value bool) GameChange {
	return func(g *GameServer, now Time) error { return g.SetCondition(Condition{Name: name, True: value}, now) }
}

// gameSteps are played one a second.
var gameSteps = map[string]GameChange{
	"ready":     sure((*GameServer).MarkReady),
	"allocate":  sure((*GameServer).Allocate),
	"shutdown":  sure((*GameServer).Shutdown),
	"tick":      sure((*GameServer).Expire),
	"reserve":   func(g *GameServer, now Time) error { return g.Reserve(0, now) },
	"reserve2s": func(g *GameServer, now Time) error { return g.Reserve(2*Second, now) },
	"claim":     accepting(GameOffer{ClaimID: "c1"}),
	"claim2s":   accepting(GameOffer{ClaimID: "c1", TTL: 2 * Second}),
	"join":      accepting(GameOffer{ClaimID: "c2", Selector: GameSelector{Allocated: true}}),
	"release":   sure(func(g *GameServer, now Time) { g.Release("c1", now) }),
	"drain":     sure(func(g *GameServer, now Time) { g.MarkDraining(Drain{Reason: "scaled down"}, now) }),
	"lapse":     sure(func(g *GameServer, now Time) { g.MarkUnhealthy("silent", now) }),
	"crash":     sure(func(g *GameServer, _ Time) { g.Process.Exit = &Exit{Code: 139} }),
	"exit":      sure(func(g *GameServer, _ Time) { g.Process.Exit = &Exit{} }),
	"stop":      sure(func(g *GameServer, _ Time) { g.Stop = &StopOrder{} }),
	"retire":    setting("retired", true),
	"unretire":  setting("retired", false),
}

func playGame(t *testing.T, steps ...string) *GameServer {
	t.Helper()
	g := runningGame()
	for i, step := range steps {
		var err error
		if g, err = g.Updated(Time(i+1)*Time(Second), gameSteps[step]); err != nil {
			t.Fatalf("step %d of %q: %v", i, steps, err)
		}
	}
	return g
}

func TestGameLifecycle(t *testing.T) {
	for _, tc := range []struct {
		steps           []string
		state           GameState
		held, claimable bool
	}{
		{nil, GameRunning, false, false},
		{[]string{"ready"}, GameReady, true, true},
		{[]string{"allocate"}, GameAllocated, true, false},
		{[]string{"allocate", "join"}, GameAllocated, true, false},
		{[]string{"ready", "claim", "ready"}, GameReady, true, true},
		{[]string{"reserve2s", "tick"}, GameReserved, true, false},
		{[]string{"reserve2s", "tick", "tick"}, GameReady, true, true},
		{[]string{"reserve2s", "allocate", "tick"}, GameAllocated, true, false},
		{[]string{"reserve", "tick", "tick"}, GameReserved, true, false},
		{[]string{"ready", "claim2s", "tick", "tick"}, GameReady, true, false},
		{[]string{"ready", "claim2s", "allocate", "tick"}, GameAllocated, true, false},
		{[]string{"ready", "claim2s", "join", "tick"}, GameAllocated, true, false},
		{[]string{"ready", "claim", "join", "release"}, GameReady, true, false},
		{[]string{"ready", "claim", "ready", "release"}, GameReady, true, true},
		{[]string{"ready", "claim", "drain"}, GameAllocated, true, false},
		{[]string{"ready", "claim", "retire", "unretire"}, GameShutdown, false, false},
		{[]string{"shutdown", "ready", "allocate", "reserve", "lapse"}, GameShutdown, false, false},
		{[]string{"ready", "claim", "lapse", "shutdown"}, GameUnhealthy, false, false},
		{[]string{"ready", "crash"}, GameUnhealthy, false, false},
		{[]string{"ready", "exit"}, GameShutdown, false, false},
		{[]string{"ready", "stop", "crash"}, GameShutdown, false, false},
	} {
		g := playGame(t, tc.steps...)
		_, err := g.Updated(Time(Hour), accepting(GameOffer{ClaimID: "another"}))
		if g.State() != tc.state || g.Held() != tc.held || (err == nil) != tc.claimable || g.Finished() && g.Claim != nil {
			t.Errorf("after %q: state %s, held %t, claim %+v, a new claim gets %v; want %+v", tc.steps, g.State(), g.Held(), g.Claim, err, tc)
		}
	}
}

func TestAClaimAppliesWhollyAndOnce(t *testing.T) {
	g := playGame(t, "ready")
	offer := GameOffer{ClaimID: "c1", Patch: GamePatch{
		Labels: map[string]string{"map": "dust"}, Counters: map[string]CounterAction{"rooms": {Add: 1}},
		Lists: map[string]ListAction{"players": {Add: []string{"c", "d"}}},
	}}
	if _, err := g.Updated(2, accepting(offer)); CodeOf(err) != Conflict {
		t.Fatalf("a claim that overfills a list gets %v", err)
	}
	offer.Patch.Lists["players"] = ListAction{Add: []string{"c"}}
	claimed, err := g.Updated(2, accepting(offer))
	if err != nil || claimed.Counters["rooms"].Count != 2 || claimed.Labels["map"] != "dust" || claimed.Version != g.Version+1 {
		t.Fatalf("got %+v, %v", claimed, err)
	}
	if again, err := claimed.Updated(3, accepting(offer)); again != claimed {
		t.Errorf("the repeated offer gives %+v, %v", again, err)
	}
	if !reflect.DeepEqual(g, playGame(t, "ready")) {
		t.Errorf("the older record has changed to %+v", g)
	}
}

func TestGameConditions(t *testing.T) {
	g := playGame(t, "unretire", "unretire")
	if c := g.Conditions[0]; c.ChangedAt != Time(Second) || c.ProbedAt != Time(2*Second) {
		t.Errorf("set twice to one value, the condition is %+v", c)
	}
	g = runningGame()
	for i := range MaxGameConditions {
		g, _ = g.Updated(1, setting(fmt.Sprint("c", i), true))
	}
	for name, want := range map[string]Code{"c0": "", "retired": "", "more": TooLarge, "": Invalid, ConditionShutdown: Invalid} {
		if _, err := g.Updated(2, setting(name, true)); CodeOf(err) != want {
			t.Errorf("at the limit, condition %q gets %v, want %q", name, err, want)
		}
	}
}

func TestAGameSurvivesStorage(t *testing.T) {
	g := playGame(t, "ready", "claim2s", "drain")
	g.Lists["queue"], g.Lists["spectators"] = GameList{Values: []string{"c"}, Capacity: 1}, GameList{Capacity: 1}
	data, err := Stored.Marshal(g)
	var read GameServer
	if err != nil || Stored.Unmarshal(data, &read) != nil || !reflect.DeepEqual(g, &read) {
		t.Errorf("stored %+v, read %+v, %v", g, read, err)
	}
}

func TestAWithdrawnJoinGivesItsSeatsBack(t *testing.T) {
	for name, tc := range map[string]struct {
		add       int64
		meanwhile CounterAction
		want      int64
	}{
		"the game did nothing":     {add: 1, want: 1},
		"the game seated another":  {add: 1, meanwhile: CounterAction{Add: 1}, want: 2},
		"the game emptied it":      {add: 2, meanwhile: CounterAction{Count: new(int64(0))}, want: 0},
		"it counts the free seats": {add: -1, want: 1},
		"the game freed them all":  {add: -1, meanwhile: CounterAction{Add: 3}, want: 3},
	} {
		g := runningGame()
		g.Allocate(1)
		offer := &ClaimOffer{Serial: 1, GameOffer: GameOffer{ClaimID: "c2", Selector: GameSelector{Allocated: true}, Patch: GamePatch{
			Counters: ByName[CounterAction]{"rooms": {Add: tc.add}}, Lists: ByName[ListAction]{"players": {Add: []string{"a", "c"}}},
		}}}
		orders := Orders{Claim: &Claim{Offer: offer}}
		answer := g.Obey(orders, Answer{}, 2)
		if err := g.UpdateCounter("rooms", tc.meanwhile); err != nil || answer.Refusal != "" || !g.Lists["players"].Contains("c") {
			t.Fatalf("%s: the join gave %+v and %+v (%v)", name, answer, g.GameData, err)
		}
		// The keeper's successor has the answer from a file.
		saved, err := Wire.Marshal(answer)
		answer = Answer{}
		testutil.Must(t, cmp.Or(err, Wire.Unmarshal(saved, &answer)))
		offer.Withdrawn = true
		for range 2 { // orders may be repeated
			answer = g.Obey(orders, answer, 3)
		}
		if got := g.Counters["rooms"].Count; got != tc.want || !reflect.DeepEqual(g.Lists["players"].Values, []string{"a", "b"}) {
			t.Errorf("%s: the count is %d, want %d, and the list is %v", name, got, tc.want, g.Lists["players"])
		}
		if g.Claim == nil || g.Drain != nil {
			t.Errorf("%s: the match has claim %+v and drain %+v", name, g.Claim, g.Drain)
		}
	}
}

func TestAWithdrawnJoinLeavesTheMatchItsDeadline(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(*GameServer)
		want      Time
	}{
		"the game did nothing":        {func(*GameServer) {}, 100},
		"the game has claimed itself": {func(g *GameServer) { g.Allocate(3) }, 0},
	} {
		g := runningGame()
		g.allocate("c1", 100, 1)
		offer := &ClaimOffer{Serial: 1, GameOffer: GameOffer{ClaimID: "c2", Selector: GameSelector{Allocated: true}}}
		orders := Orders{Claim: &Claim{Offer: offer}}
		answer := g.Obey(orders, Answer{}, 2)
		if answer.Refusal != "" || g.Claim.Until != 0 {
			t.Fatalf("%s: a join without a TTL gave %+v and %+v", name, answer, g.Claim)
		}
		tc.meanwhile(g)
		offer.Withdrawn = true
		if g.Obey(orders, answer, 4); g.Claim.Until != tc.want {
			t.Errorf("%s: the claim ends at %d, want %d", name, g.Claim.Until, tc.want)
		}
	}
}
