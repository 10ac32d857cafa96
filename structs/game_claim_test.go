package structs

import (
	"cmp"
	"reflect"
	"testing"
)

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
		if err := cmp.Or(err, Wire.Unmarshal(saved, &answer)); err != nil {
			t.Fatal(err)
		}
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
