package fleet

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomFleet(t *testing.T, random *rand.Rand) *fleet {
	spec := structs.Spec{Kind: structs.Fleet, Name: "web", Template: structs.Template{Command: []string{"x"}}}
	spec.Buffer = oneOf(random, nil, nil, &structs.Buffer{Ready: "3"}, &structs.Buffer{Ready: "30%", ShrinkAfter: new(structs.Duration)})
	if err := spec.Normalize(); err != nil {
		t.Fatal(err)
	}
	f := &fleet{Kind: structs.Fleet, Revision: 2, Count: random.IntN(14), Crashes: structs.Crashes{InARow: random.IntN(2)}}
	f.LostAfter, f.Update, f.Buffer, f.Pack, f.EveryNode = structs.Minute, spec.Update, spec.Buffer, random.IntN(4) == 0, random.IntN(8) == 0
	f.Update.Strategy = oneOf(random, structs.Rolling, structs.Rolling, structs.InPlace, structs.Recreate)
	if random.IntN(3) > 0 {
		f.Rollout = &structs.Rollout{From: 1, Paused: random.IntN(6) == 0}
		if random.IntN(4) == 0 {
			f.Update.Canaries = "2"
		}
	}
	return f
}

func randomContainers(random *rand.Rand) (live []*structs.Container, words []string) {
	words = make([]string, random.IntN(14))
	silences := oneOf(random, []string{"ok"}, []string{"ok", "ok", "ok", "silent", "silent", "silent+draining", "silent+unready"})
	for i := range words {
		words[i] = oneOf(random, "ok", "ok", "old") + "+" + oneOf(random, "ok", "ok", "ok", "elsewhere", "claimed", "gated", "1", "2") + "+" +
			oneOf(random, "ok", "ok", "ok", "ok", "ok", "ok", oneOf(random, "unready", "young", "recent", "draining", "replaced", "displaced", "writer", "lost")) + "+" +
			oneOf(random, silences...)
	}
	live = having(strings.Join(words, " "))
	for _, c := range live {
		if c.Claim != nil {
			c.Claim.Released = !c.Active() && random.IntN(2) == 0
		}
		c.Index = oneOf(random, c.Index, c.Index, c.Index, random.IntN(16))
	}
	return live, words
}

func TestSettlingChangesNoPlan(t *testing.T) {
	random, mostSettled, mostSilent := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 20_000 {
		f, nodes := randomFleet(t, random), Nodes{IsDraining: func(node string) bool { return node == "displaced" }}
		live, words := randomContainers(random)
		settled := NewSettled(f, nil)
		var firstSilent *structs.Container
		for _, c := range live {
			if c.Active() && c.SilentSince > now.Add(-structs.Minute) && !c.Writes.Exclusive() && (firstSilent == nil || c.FellSilentBefore(firstSilent)) {
				firstSilent = c
			}
		}
		open := slices.DeleteFunc(slices.Clone(live), func(c *structs.Container) bool {
			isLost := c.SilentSince == now.Add(-structs.Minute)
			if c.Active() && (c == firstSilent || isLost || nodes.IsDraining(c.Node)) || !c.Active() && !c.Over() || !settled.Add(f, c, now) {
				return false
			} else if random.IntN(8) == 0 {
				settled.Remove(c)
				return false
			}
			return true
		})
		mostSettled = max(mostSettled, len(live)-len(open))
		mostSilent = max(mostSilent, min(settled.current.silent, settled.claimed.silent, settled.stale.silent, settled.abandoned.silent))
		clock := structs.Clock{Now: now, Outage: oneOf(random, structs.Outage{}, structs.Outage{Silent: 2, Workers: 3})}
		if got, want := Plan(f, open, settled, nodes, Demand{}, clock), Plan(f, live, NewSettled(f, nil), nodes, Demand{}, clock); !reflect.DeepEqual(got, want) {
			t.Fatalf("with %v of %+v, the plan is\n%+v, and not\n%+v", words, f, got, want)
		}
		if got, want := settled.RecoversAt(f, open), f.RecoversAt(live); got != want {
			t.Fatalf("with %v of %+v, it recovers at %d, and not at %d", words, f, got, want)
		}
	}
	if mostSettled < 10 || mostSilent == 0 {
		t.Errorf("at most %d containers have settled, and %d silent ones in each group at once", mostSettled, mostSilent)
	}
}
