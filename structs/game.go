package structs

import (
	"reflect"
	"slices"
	"strings"
)

// The conditions that stand for a game's lifecycle calls.
const (
	ConditionReady    = "muster/ready"
	ConditionShutdown = "muster/shutdown"
	// ConditionHealthy is only ever set to false. A game that lacks it is healthy.
	ConditionHealthy = "muster/healthy"

	ownConditionPrefix = "muster/"
)

// MaxGameConditions is how many conditions leave no room for another, unless it is a gate.
const MaxGameConditions = 32

// GameServer is a container as its game sees it, through either SDK.
//
// Invariant: once shared, a record does not change. Updated makes the next one,
// and every method that writes is for use in the function that it is given.
type GameServer struct {
	// What the cluster tells the game.
	Identity Identity `codec:"identity"`
	// PublicAddress is where players reach the node, if not at the container's address.
	PublicAddress string     `codec:"public_address,omitempty"`
	Ports         []GamePort `codec:"ports,omitempty"`
	Heartbeat     Heartbeat  `codec:"heartbeat"`
	Process       Process    `codec:"process"`
	Drain         *Drain     `codec:"drain,omitempty"`
	DrainedAt     Time       `codec:"drained_at,omitempty"`
	Stop          *StopOrder `codec:"stop,omitempty"`

	Game
}

// Game is what a game and its claims write, which is the part that a node reports.
type Game struct {
	// Version counts the changes to the whole record.
	Version uint64 `codec:"version"`
	GameData
	Conditions []GameCondition `codec:"conditions,omitempty"`
	WasReady   bool            `codec:"was_ready,omitempty"`
	Claim      *GameClaim      `codec:"claim,omitempty"`
	// Freed is the version in which it last ceased to be held.
	Freed uint64 `codec:"freed,omitempty" json:"-"`
	// Allocations counts the times that it was allocated, and AllocatedAt is the last.
	Allocations uint64 `codec:"allocations,omitempty"`
	AllocatedAt Time   `codec:"allocated_at,omitempty"`
}

// GamePort is a port at which players reach a game, or a range that starts there.
type GamePort struct {
	Name     string `codec:"name"`
	Protocol string `codec:"protocol"`
	Number   int    `codec:"number"`
	// Last ends a range, and is 0 for a single port.
	Last int `codec:"last,omitempty"`
}

// Heartbeat says how often a game must report that it is healthy. With no Period, it need not.
type Heartbeat struct {
	InitialDelay Duration `codec:"initial_delay,omitempty"`
	Period       Duration `codec:"period,omitempty"`
	Failures     int      `codec:"failures,omitempty"`
}

// DefaultHeartbeat is what a game written for Agones expects.
var DefaultHeartbeat = Heartbeat{InitialDelay: 5 * Second, Period: 5 * Second, Failures: 3}

// Timeout returns how long a game may be silent.
func (h Heartbeat) Timeout() Duration { return h.Period * Duration(h.Failures) }

// GameCondition is a condition with the times at which it was last set and last changed.
type GameCondition struct {
	Condition
	ProbedAt  Time `codec:"probed_at"`
	ChangedAt Time `codec:"changed_at"`
}

// GameState sums up a game server's life.
type GameState string

// The states. A game server never leaves the last two.
const (
	GameStarting  GameState = "starting"
	GameRunning   GameState = "running"
	GameReady     GameState = "ready"
	GameReserved  GameState = "reserved"
	GameAllocated GameState = "allocated"
	GameShutdown  GameState = "shutdown"
	GameUnhealthy GameState = "unhealthy"
)

// GameChange edits a copy of a record.
type GameChange func(g *GameServer, now Time) error

// Updated returns the record with change and all that follows from it applied,
// or an error and no part of it. It returns g itself if nothing differs.
func (g *GameServer) Updated(now Time, change GameChange) (*GameServer, error) {
	next := *g
	next.GameData, next.Conditions = g.Clone(), slices.Clone(g.Conditions)
	if err := change(&next, now); err != nil {
		return nil, err
	}
	if err := next.Validate(); err != nil {
		return nil, err
	}
	next.settle(now)
	if next.Version = g.Version; reflect.DeepEqual(g, &next) {
		return g, nil
	}
	if next.Version++; g.Held() && !next.Held() {
		next.Freed = next.Version
	}
	return &next, nil
}

// settle writes down what must stay true even if its cause passes.
func (g *GameServer) settle(now Time) {
	c, exit := g.container(), g.Process.Exit
	g.WasReady = g.WasReady || g.Ready()
	switch {
	case g.Stop == nil && exit != nil && exit.Code != 0:
		g.MarkUnhealthy(exit.String(), now)
	case g.Stop != nil, exit != nil, len(c.DeletableGates) > 0 && c.allTrue(c.DeletableGates):
		g.Shutdown(now)
	}
	if g.Finished() {
		g.Claim = nil
	}
}

// container lets a game server share the rules for being ready and being held.
func (g *GameServer) container() *Container {
	return &Container{Identity: g.Identity, Process: g.Process, Stop: g.Stop, Conditions: g.PlainConditions(), WasReady: g.WasReady}
}

// State sums up the record.
func (g *GameServer) State() GameState {
	switch {
	case g.find(ConditionHealthy) >= 0:
		return GameUnhealthy
	case g.Finished():
		return GameShutdown
	case g.Claim != nil:
		return g.Claim.State
	case g.Ready():
		return GameReady
	case g.Process.StartedAt != 0:
		return GameRunning
	}
	return GameStarting
}

// Ready reports whether the game runs, unfinished, with every readiness gate open.
func (g *GameServer) Ready() bool { return !g.Finished() && g.container().Ready() }

// Held reports whether an unforced stop must be refused.
func (g *GameServer) Held() bool { return !g.Finished() && (g.Claim != nil || g.container().Held()) }

// Address returns where players reach the game.
func (g *GameServer) Address() string {
	if g.PublicAddress != "" {
		return g.PublicAddress
	}
	return g.Identity.Address
}

// Finished reports whether the game is over, so that its container is to be stopped and replaced.
func (g *Game) Finished() bool { return g.FinishedAt() != 0 }

// FinishedAt returns when the game finished, or 0.
func (g *Game) FinishedAt() Time {
	if i := max(g.find(ConditionShutdown), g.find(ConditionHealthy)); i >= 0 {
		return g.Conditions[i].ChangedAt
	}
	return 0
}

// Shutdown finishes the game at its own request.
func (g *Game) Shutdown(now Time) { g.finish(Condition{Name: ConditionShutdown, True: true}, now) }

// MarkUnhealthy finishes a game that has failed.
func (g *Game) MarkUnhealthy(why string, now Time) {
	g.finish(Condition{Name: ConditionHealthy, Message: why}, now)
}

func (g *Game) finish(how Condition, now Time) {
	if !g.Finished() {
		g.put(how, now)
	}
}

// MarkDraining tells the game that it is to be removed. The first reason stands.
func (g *GameServer) MarkDraining(drain Drain, now Time) {
	if g.Drain == nil {
		g.Drain, g.DrainedAt = &drain, now
	} else if g.Drain.Mark != drain.Mark || g.Drain.Backfill && !drain.Backfill {
		g.Drain = new(g.Drain.And(Drain{})) // it has a second cause
	}
}

// SetCondition records a fact from the game, or from a check of it.
func (g *GameServer) SetCondition(c Condition, now Time) error {
	isGate := slices.Contains(g.Identity.ReadinessGates, c.Name) || slices.Contains(g.Identity.DeletableGates, c.Name)
	switch err := ValidateName("condition name", c.Name); {
	case err != nil:
		return err
	case strings.HasPrefix(c.Name, ownConditionPrefix):
		return Errorf(Invalid, "condition %q starts with %s, which muster keeps for its own; pick another name", c.Name, ownConditionPrefix)
	case !isGate && g.find(c.Name) < 0 && len(g.Conditions) >= MaxGameConditions:
		return Errorf(TooLarge, "condition %q would be one more than the limit of %d; use a label", c.Name, MaxGameConditions)
	}
	g.put(c, now)
	return nil
}

// PlainConditions returns the conditions as a container has them, without their times.
func (g *Game) PlainConditions() []Condition {
	return Each(g.Conditions, func(c GameCondition) Condition { return c.Condition })
}

func (g *Game) find(condition string) int {
	return slices.IndexFunc(g.Conditions, func(c GameCondition) bool { return c.Name == condition })
}

func (g *Game) put(c Condition, now Time) {
	next := GameCondition{Condition: c, ProbedAt: now, ChangedAt: now}
	i := g.find(c.Name)
	if i < 0 {
		g.Conditions = append(g.Conditions, next)
		return
	}
	if g.Conditions[i].True == c.True {
		next.ChangedAt = g.Conditions[i].ChangedAt
	}
	g.Conditions[i] = next
}
