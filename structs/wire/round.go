package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

const (
	// MaxPlacements is large so that, in a burst, each node hears of several containers at once and reports them together.
	MaxPlacements = 4096
	// MaxRoundItems bounds each of the other lists in a Round.
	MaxRoundItems = 512
)

// Round is one step of the leader's scheduling. The state machine accepts or
// refuses each item alone, but a gang's placements, which stand together, as one.
type Round struct {
	Removals    []Removal       `codec:"removals,omitempty"`
	Placements  []Placement     `codec:"placements,omitempty"`
	Reasons     []Reason        `codec:"reasons,omitempty"`
	Preemptions []Preemption    `codec:"preemptions,omitempty"`
	Moves       []Move          `codec:"moves,omitempty"`
	Firings     []Firing        `codec:"firings,omitempty"`
	Lapses      []structs.Lapse `codec:"lapses,omitempty"`
	// Delistings are nodes that have been silent for MaxOutage.
	Delistings []string `codec:"delistings,omitempty" since:"2"`
}

// Empty reports whether the round would do nothing.
func (r *Round) Empty() bool { return r.Refusable()+len(r.Reasons) == 0 }

// Refusable counts the items that the state machine may refuse.
func (r *Round) Refusable() int {
	return len(r.Removals) + len(r.Placements) + len(r.Preemptions) + len(r.Firings) + len(r.Moves) + len(r.Lapses) + len(r.Delistings)
}

// Placement proposes an allocation, and a container in it.
type Placement struct {
	Container   string `codec:"container"`
	Application string `codec:"application"`
	Generation  int    `codec:"generation"`
	Index       int    `codec:"index,omitempty"`
	Node        string `codec:"node"`
	// Revision is 0 for the current one.
	Revision int `codec:"revision,omitempty"`
	// Ask and Master repeat the ID and the mark of the ask that is met.
	Ask    int  `codec:"ask,omitempty"`
	Master bool `codec:"master,omitempty"`
	// Want and Size count only for an external application, whose containers differ.
	Want structs.Want      `codec:"want,omitempty"`
	Size structs.Resources `codec:"size,omitempty"`
}

// Removal proposes to drain a container.
type Removal struct {
	Container  string        `codec:"container"`
	Generation int           `codec:"generation"`
	Drain      structs.Drain `codec:"drain"`
	// IfSilent drops the removal if the node has come back meanwhile.
	IfSilent bool `codec:"if_silent,omitempty"`
	// IfUnused drops it if its master has started the container meanwhile.
	IfUnused bool `codec:"if_unused,omitempty"`
}

// Preemption proposes a step towards giving a container's room to queue For.
type Preemption struct {
	Container string `codec:"container"`
	For       string `codec:"for"`
	Step      Step   `codec:"step"`
}

// Step is what a Preemption does.
type Step string

// The steps. A container that is due no notice is taken without a warning.
const (
	StepWarn  Step = "warn"
	StepSpare Step = "spare"
	StepTake  Step = "take"
)

// Firing says that a scheduled job was due at Due.
type Firing struct {
	Application string       `codec:"application"`
	Generation  int          `codec:"generation"`
	Due         structs.Time `codec:"due"`
}

// Reason records how many containers an application lacks, and why.
type Reason struct {
	Application string `codec:"application"`
	Waiting     string `codec:"waiting,omitempty"`
	Missing     int    `codec:"missing,omitempty"`
}

// Move is a step of a fleet's own that changes neither what is placed nor what is removed.
// Exactly one of the fields after Generation is set.
type Move struct {
	Application string `codec:"application"`
	Generation  int    `codec:"generation"`

	Resize  *Size                    `codec:"resize,omitempty"`
	Headway *structs.RolloutProgress `codec:"headway,omitempty"`
	// Recover forgets the crashes of a fleet that has since run well.
	Recover bool `codec:"recover,omitempty" since:"2"`
	// ReviewWait ends its wait for what it comes after, or records that one of those has failed.
	ReviewWait bool `codec:"review_wait,omitempty" since:"2"`
	// Finish ends the rollout, and Abandon rolls it back.
	Finish  bool `codec:"finish,omitempty"`
	Abandon bool `codec:"abandon,omitempty"`
}

// Size is the count that a fleet's buffer gives.
type Size struct {
	Count int `codec:"count"`
	// SurplusSince is set while the count is more than the buffer needs.
	SurplusSince structs.Time `codec:"surplus_since,omitempty"`
	// Schedule names the buffer's that is in force.
	Schedule string `codec:"schedule,omitempty" since:"2"`
}

// Plan is what a master wants done for its application.
type Plan struct {
	Ask structs.Ask
	// Fallback asks for containers of the revision that a fleet is rolling away from.
	Fallback structs.Ask
	Removals []Removal
	Moves    []Move
	// Withheld counts the containers that the master does not ask for yet, and Waiting says why.
	Withheld int
	Waiting  string
	// Due, if set, is the time on a job's schedule that has come.
	Due structs.Time
	// WakeAt, if set, is when the plan changes even if nothing else does.
	WakeAt structs.Time
}

// Remove adds a removal to the plan.
func (p *Plan) Remove(app *structs.Application, c *structs.Container, reason string) {
	p.Removals = append(p.Removals, Removal{
		Container: c.ID, Generation: app.Generation, Drain: structs.Drain{Reason: reason, Force: app.Force},
	})
}

// Wake asks for the plan to be made again by t.
func (p *Plan) Wake(t structs.Time) {
	if p.WakeAt == 0 || t < p.WakeAt {
		p.WakeAt = t
	}
}

// RemoveObsolete removes the containers that the application can no longer use, and
// returns the active ones that are left. Every built-in master starts with it.
func (p *Plan) RemoveObsolete(app *structs.Application, live []*structs.Container, clock structs.Clock) (active []*structs.Container) {
	var first *structs.Container // to be lost
	for _, c := range live {
		switch {
		case c.Drain != nil:
			if app.Force && !c.Drain.Force {
				p.Remove(app, c, c.Drain.Reason)
			}
		case app.Stopped:
			p.Remove(app, c, "its "+string(app.Kind)+" was stopped")
		case c.Attempt != app.Attempt && app.Gang:
			p.Remove(app, c, "its gang lost a rank, or was changed or run again")
		case c.Attempt != app.Attempt:
			p.Remove(app, c, "its job was changed or run again")
		case c.SilentSince == 0:
			active = append(active, c)
		case c.VolumeDir != "", app.Kind == structs.Fleet && (c.Writes.Exclusive() || app.Update.Strategy == structs.Recreate):
			active = append(active, c) // it may be running, and there must be no second
		case clock.Now >= clock.LostAt(c.SilentSince, app.LostAfter):
			p.Remove(app, c, "its node was silent for "+app.LostAfter.String())
			p.Removals[len(p.Removals)-1].IfSilent = true
		default:
			if active = append(active, c); first == nil || c.FellSilentBefore(first) {
				first = c
			}
		}
	}
	if first != nil {
		if p.Wake(clock.LostAt(first.SilentSince, app.LostAfter)); clock.Outage.Wide() && p.Waiting == "" {
			p.Waiting = clock.Outage.Explain(first)
		}
	}
	return active
}

// Limits of claims.
const (
	// ClaimTimeout is the longest that a claim takes beyond its wait, while keepers are slow to answer.
	ClaimTimeout = 15 * structs.Second
	MaxClaimWait = 10 * structs.Minute
	// MaxClaimKeys is how many of the requests that share one claim are known if they are repeated.
	MaxClaimKeys = 256
)

// ClaimRound is what the leader has decided about offers since its last. Each item is taken or passed over alone.
type ClaimRound struct {
	Offers []structs.ClaimOffer `codec:"offers,omitempty"`
	// Withdrawals are the ClaimIDs of offers.
	Withdrawals []string `codec:"withdrawals,omitempty"`
}

// ClaimRequest asks for one of a fleet's containers. The zero value takes any that is ready, or fails at once.
type ClaimRequest struct {
	// Fleet may be empty, and each selector then says where it looks.
	Fleet string `json:"-"`
	// Key gives a repeated request the same claim, for as long as that stands.
	Key string
	// Call stands in for a missing Key, so that an agent can repeat a request to another leader.
	Call string `json:"-"`
	// KnowsNoneFree is set by an agent that has a status for that code. An older one is told Overloaded.
	KnowsNoneFree bool `codec:"knows_none_free,omitempty" json:"-" since:"2,optional"`
	// Wait is how long a server may take to come free. TTL, if set, replaces the fleet's ClaimTTL.
	Wait, TTL structs.Duration
	// Spill names the peers that are asked, in order, if no server is free here. It needs a Key and a TTL.
	Spill []string `codec:"spill,omitempty" json:",omitempty" since:"2"`
	// SpillToAny stands for all peers whose metadata has these pairs, the nearest first.
	SpillToAny *PeerSelector `codec:"spill_to_any,omitempty" json:"-" since:"2"`
	structs.GameRequest
}

// PeerSelector selects peerings.
type PeerSelector struct {
	Meta map[string]string `codec:"meta,omitempty"`
}

// Normalize checks the request, and gives it a selector if it has none.
func (r *ClaimRequest) Normalize() error {
	switch {
	case r.Wait < 0 || r.Wait > MaxClaimWait:
		return structs.Errorf(structs.Invalid, "a wait of %s is outside 0s to %s", r.Wait, MaxClaimWait)
	case r.TTL < 0 || r.TTL > structs.MaxDuration:
		return structs.Errorf(structs.Invalid, "a TTL of %s is outside 0s to %s", r.TTL, structs.MaxDuration)
	case len(r.Spill) > 0 && r.Key == "":
		return structs.Errorf(structs.Invalid, "a claim that may spill needs a key, so that repeating it cannot take a second server; give one, such as the match's ID")
	case len(r.Selectors) == 0:
		r.Selectors = []structs.GameSelector{{}}
	}
	for i := range r.Selectors {
		s := &r.Selectors[i]
		if s.Fleet = cmp.Or(s.Fleet, r.Fleet); r.Fleet != "" && s.Fleet != r.Fleet {
			return structs.Errorf(structs.Invalid, "a claim on fleet %q has a selector for fleet %q; leave the selector's Fleet out", r.Fleet, s.Fleet)
		}
	}
	return cmp.Or(structs.ValidateName("the claim's key", cmp.Or(r.Key, r.Call)), structs.ValidateSpill(r.Spill), r.Validate())
}

// ScopedKey names the request among those for every fleet.
func (r *ClaimRequest) ScopedKey() string {
	if r.Key == "" {
		return ":" + r.Call
	}
	return r.Fleet + "/" + r.Key
}

// MaySpill reports whether it names any peer.
func (r *ClaimRequest) MaySpill() bool { return len(r.Spill) > 0 || r.SpillToAny != nil }
