package simulation

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

// The gates, and the version of a program that never becomes ready.
const (
	checkGate   = "up"
	loadedGate  = "loaded"
	retiredGate = "retired"
	broken      = "broken"
)

// process is a container's program, with what its keeper has of it.
type process struct {
	*node
	keeper.Record
	id, version string
	sdk         bool
	game        *structs.GameServer
	answer      structs.Answer

	// The rest is what the program itself knows.
	loaded, sick, done bool
	// wasReady is set once it has been ready before it was told to stop.
	wasReady bool
	// ownMatch is the claim under which it has allocated itself.
	ownMatch *structs.GameClaim
	retiring bool
	// chattered counts the bytes that its reports have taken since it began to chatter, or its agent started.
	chatteredAt structs.Time
	chattered   int
}

// later does something if the process still runs.
func (p *process) later(d structs.Duration, do func()) {
	p.after(d, func() {
		if !p.Ended() {
			do()
		}
	})
}

func (p *process) live() {
	if kind := p.kinds[p.Identity.Application]; kind == structs.Job {
		p.later(p.upTo(pick(p.world, second, 40*second)), func() {
			p.finished[task{p.Identity.Application, p.Identity.Index}] = true
			p.exit(0)
		})
	}
	if p.wasReady = len(p.Identity.ReadinessGates) == 0; !p.wasReady && p.version != broken {
		p.later(p.upTo(pick(p.world, 20*ms, 3*second)), p.load)
	}
}

func (p *process) load() {
	p.say(p.id, "has loaded")
	p.loaded, p.wasReady = true, p.Stop == nil && !p.done
	switch {
	case p.hasGate(loadedGate):
		p.open(loadedGate)
	case p.hasGate(structs.ConditionReady):
		p.endMatch()
		p.update((*structs.GameServer).MarkReady)
	}
	p.probeSoon()
}

func (p *process) hasGate(gate string) bool {
	return slices.Contains(p.Identity.ReadinessGates, gate) || slices.Contains(p.Identity.DeletableGates, gate)
}

func (p *process) open(gate string) {
	p.update(func(g *structs.GameServer, now structs.Time) {
		p.must(g.SetCondition(structs.Condition{Name: gate, True: true}, now))
	})
}

func (p *process) serves() bool {
	return !p.Ended() && !p.done && !p.sick && (p.loaded || len(p.Identity.ReadinessGates) == 0)
}

// probeSoon has the agent find out how the process is, as soon as it knows that it has started.
func (p *process) probeSoon() {
	if !p.hasGate(checkGate) {
		return
	}
	p.later(p.upTo(pick(p.world, second, 4*second)), func() {
		switch {
		case p.agent == nil || p.Stop != nil:
		case p.agent.Check(p.id, structs.Condition{Name: checkGate, True: p.loaded && !p.sick, Message: "probed"}):
			p.turn()
		default:
			p.probeSoon()
		}
	})
}

// notice has a game that is told to go do so in its own time.
func (p *process) notice() {
	if p.game.Drain == nil || p.retiring || !p.sdk {
		return
	}
	p.retiring = true
	p.later(p.upTo(pick(p.world, 100*ms, 5*second, 60*second)), p.finish)
}

// finish has a game say that it is over.
func (p *process) finish() {
	p.say(p.id, "finishes")
	p.endMatch()
	if p.done = true; p.hasGate(retiredGate) {
		p.open(retiredGate)
	} else {
		p.update((*structs.GameServer).Shutdown)
	}
}

// endMatch notes that the claim is over, and not through the cluster's doing.
func (p *process) endMatch() {
	if p.ownMatch = nil; p.game != nil && p.game.Claim != nil {
		p.over[p.game.Claim.ID] = true
	}
}

// chatter has a game rewrite a large annotation as fast as the leader could take it.
func (p *process) chatter() {
	p.say(p.id, "chatters")
	p.reached["chatter"]++
	p.chatteredAt, p.chattered = p.now, 0
	for i := range 16 {
		p.later(structs.Duration(i)*40*ms, func() {
			p.update(func(g *structs.GameServer, _ structs.Time) {
				g.SetAnnotation("board", strings.Repeat(string(rune('a'+i)), 60<<10))
			})
		})
	}
}

// act has the program do something of its own accord.
func (p *process) act() {
	switch n := p.IntN(7); {
	case n == 0:
		p.exit(1)
	case p.hasGate(checkGate) && (n == 1 || !p.sdk):
		p.say(p.id, "falls sick for a while")
		p.sick = true
		p.probeSoon()
		p.later(p.upTo(10*second), func() {
			p.sick = false
			p.probeSoon()
		})
	case !p.sdk:
	case n == 2:
		p.finish()
	case n == 6:
		p.chatter()
	case n == 3 && p.loaded:
		p.say(p.id, "is free again")
		p.endMatch()
		p.update((*structs.GameServer).MarkReady)
	default:
		p.say(p.id, "allocates itself")
		p.update((*structs.GameServer).Allocate)
		p.ownMatch = p.game.Claim
	}
}
