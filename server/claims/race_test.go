package claims

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// race has claims, games, scale-downs and elections cross one another, while messages are lost or late.
type race struct {
	*world
	*rand.Rand
	waiting []*Request
	// round has been planned, and is yet to be applied or lost.
	round *wire.ClaimRound

	// given holds the kinds of request that each claim was given to, and over the claims that their callers or games have ended.
	given      map[string][]string
	over       map[string]bool
	lastClaim  map[string]string
	seatsGiven map[string]int64
	reached    map[string]int
}

func TestClaimsRace(t *testing.T) {
	r := &race{
		world: newWorld(t, 3), Rand: rand.New(rand.NewPCG(testutil.Seed(t), 0)), given: map[string][]string{}, over: map[string]bool{},
		lastClaim: map[string]string{}, seatsGiven: map[string]int64{}, reached: map[string]int{},
	}
	for step := 1; step <= 40000; step++ {
		if r.step(); step%1000 == 0 {
			r.calm()
		}
	}
	for _, event := range []string{"claim", "join", "refusal", "withdrawal after acceptance", "stop refused", "stop"} {
		if r.reached[event] == 0 {
			t.Errorf("the race never came to a %s", event)
		}
	}
	t.Log(r.reached)
}

func (r *race) step() {
	r.now = r.now.Add(time.Duration(r.IntN(60)) * time.Millisecond)
	for len(r.ids) < 6 {
		r.add(r.IntN(3), 0)
	}
	switch k, n := r.keepers[r.ids[r.IntN(len(r.ids))]], r.IntN(200); {
	case n < 8:
		r.request(n%2 == 0)
	case n < 48:
		r.advance()
	case n < 78:
		k.orders = append(k.orders[max(0, len(k.orders)-3):], r.container(k).Orders())
	case n < 118 && len(k.orders) > 0:
		r.deliver(k, k.orders[r.IntN(len(k.orders))])
	case n < 148:
		k.reports = append(k.reports, k.server.Status(k.answer))
	case n < 178 && len(k.reports) > 0:
		i := r.IntN(len(k.reports))
		r.report(k, k.reports[i])
		k.reports = k.reports[i+1:]
	case n >= 190:
		r.meddle(k, n-190)
	}
}

func (r *race) request(join bool) {
	q := wire.ClaimRequest{Key: fmt.Sprint("key-", r.Uint64()), GameRequest: structs.GameRequest{Patch: takeSeats(1), Distributed: r.IntN(2) == 0}}
	if join {
		q.Selectors = []structs.GameSelector{{Allocated: true}}
	}
	r.waiting = append(r.waiting, r.ask(q))
}

func (r *race) advance() {
	if r.round != nil {
		commit(r.world, fsm.ApplyClaims, *r.round)
		r.round = nil
		return
	}
	r.round = r.allocator.Plan(r.now)
	r.waiting = slices.DeleteFunc(r.waiting, func(q *Request) bool {
		if answered(q) && q.err == nil {
			r.judgeAnswer(q)
		}
		return answered(q)
	})
}

func (r *race) meddle(k *keeper, how int) {
	id := k.server.Identity.ID
	switch {
	case how < 2:
		r.change(k, (*structs.GameServer).Allocate)
		k.selfClaimed = k.server.Claim != nil
	case how < 4:
		if k.selfClaimed = false; k.server.Claim != nil {
			r.over[k.server.Claim.ID] = true
		}
		r.change(k, (*structs.GameServer).MarkReady)
	case how < 7:
		commit(r.world, fsm.ApplyRound, wire.Round{Removals: []wire.Removal{{Container: id, Generation: r.generation(), Drain: structs.Drain{Reason: "scaled down"}}}})
	case how < 9 && r.lastClaim[id] != "":
		r.over[r.lastClaim[id]] = true
		commit(r.world, fsm.Release, structs.Named{Name: r.lastClaim[id]})
	case how == 9:
		r.round = nil
		r.elect()
		for i, q := range r.waiting {
			r.waiting[i] = r.ask(*q.ClaimRequest)
		}
	}
}

// deliver judges what orders do to a game.
func (r *race) deliver(k *keeper, orders structs.Orders) {
	before, answer := k.server, k.answer
	r.obey(k, orders)
	if claim := before.Claim; claim != nil && k.server.Claim == nil {
		if released := claim.ID != "" && r.over[claim.ID]; !released && (k.selfClaimed || len(r.given[claim.ID]) > 0) {
			r.t.Fatalf("%s lost claim %+v to orders %+v", before.Identity.ID, claim, orders)
		} else if !released {
			r.reached["withdrawal after acceptance"]++
		}
		k.selfClaimed = false
	}
	if k.answer.Serial > answer.Serial && k.answer.Refusal != "" {
		r.reached["refusal"]++
	}
	switch {
	case k.server.Stop != nil:
		r.reached["stop"]++
		k.server.Process.Exit = &structs.Exit{}
		r.report(k, k.server.Status(k.answer))
		r.ids = slices.DeleteFunc(r.ids, func(id string) bool { return id == before.Identity.ID })
	case orders.Stop != nil:
		r.reached["stop refused"]++
	}
}

func (r *race) judgeAnswer(q *Request) {
	id, claim, join := q.server.Identity.ID, q.server.Claim.ID, q.Selectors[0].Allocated
	switch last, kept := r.lastClaim[id], r.keepers[id].server; {
	case last != "" && last != claim && !r.over[last], !join && len(r.given[claim]) > 0 && !r.joinedFirst(claim):
		r.t.Fatalf("%s is claimed twice: as %s, and as %s", id, last, claim)
	case !r.over[claim] && (kept.Claim == nil || kept.Claim.ID != claim || kept.Stop != nil):
		r.t.Fatalf("claim %s was given, and its keeper has %+v and stop %+v", claim, kept.Claim, kept.Stop)
	}
	if r.seatsGiven[id]++; r.seatsGiven[id] > seats {
		r.t.Fatalf("%s has given out %d of %d seats", id, r.seatsGiven[id], seats)
	}
	kind := map[bool]string{false: "claim", true: "join"}[join]
	r.given[claim], r.lastClaim[id] = append(r.given[claim], kind), claim
	r.reached[kind]++
}

// joinedFirst allows for an election, after which those who joined a match may hear before the one who began it.
func (r *race) joinedFirst(claim string) bool { return !slices.Contains(r.given[claim], "claim") }

// calm lets every message arrive, and then checks that nobody holds a server unknowingly.
func (r *race) calm() {
	for quiet := 0; quiet < 3; quiet++ {
		r.now = r.now.Add(retryAfter)
		r.advance()
		for _, id := range slices.Clone(r.ids) {
			k := r.keepers[id]
			if r.deliver(k, r.container(k).Orders()); k.server.Stop == nil {
				r.converse(k)
			}
		}
		if len(r.waiting) > 0 {
			quiet = 0
		}
	}
	for _, id := range r.ids {
		k := r.keepers[id]
		switch claim, c := k.server.Claim, r.container(k); {
		case (claim == nil) != (c.Claim == nil) || c.Claim.Pending() != nil:
			r.t.Fatalf("the leader has %+v for %s, and its keeper %+v", c.Claim, id, claim)
		case claim != nil && !k.selfClaimed && (len(r.given[claim.ID]) == 0 || r.over[claim.ID]):
			r.t.Fatalf("%s is held by claim %s, which nobody has", id, claim.ID)
		case claim == nil && c.Drain != nil:
			r.t.Fatalf("%s is draining and free, and has not been stopped", id)
		}
	}
}
