package structs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Rollout lasts from a new revision of a fleet until that has replaced the others and is ready.
type Rollout struct {
	// Irreversible is set once the new revision has been given a volume. Only a person may then go back.
	Irreversible bool `codec:"irreversible,omitempty" json:"-" since:"2"`
	// From is the latest revision that is known to work, or 0.
	From     int  `codec:"from,omitempty"`
	Paused   bool `codec:"paused,omitempty"`
	Promoted bool `codec:"promoted,omitempty"`
	RolloutProgress
}

// RolloutProgress is what a fleet's master must remember of a rollout.
type RolloutProgress struct {
	// Newest is when the latest of the containers that have become ready was created.
	Newest Time `codec:"newest,omitempty" json:"-"`
	// StalledSince is set while the rollout waits for the new revision, and not for a person or an old container.
	StalledSince Time `codec:"stalled_since,omitempty" json:"-"`
	// AwaitsPromotion is set while the canaries are ready.
	AwaitsPromotion bool `codec:"awaits_promotion,omitempty"`
}

// RolledBack records that a revision missed its deadline or failed its probation, and that a copy of revision To took its place.
type RolledBack struct {
	Revision int    `codec:"revision"`
	To       int    `codec:"to"`
	Why      string `codec:"why"`
}

func (r *RolledBack) String() string {
	return fmt.Sprintf("revision %d was rolled back to %d: %s", r.Revision, r.To, r.Why)
}

// RollbackDue returns when the rollout is given up unless it gets further, or 0.
func (a *Application) RollbackDue() Time {
	r := a.Rollout
	if r == nil || r.StalledSince == 0 || r.From == 0 || r.From == a.Revision || *a.Update.Deadline == 0 || r.Irreversible && a.Probation.Failed() {
		return 0
	}
	return r.StalledSince.Add(*a.Update.Deadline)
}

// HeldBack reports whether a rollout may go only so far until a person acts, or until what it comes after is done.
func (a *Application) HeldBack() bool {
	r := a.Rollout
	return r != nil && (r.Paused || a.IsAwaiting() || !r.Promoted && a.Update.Canaries != "")
}

// Fallback returns the revision that fills the places which a rollout that is held back may
// not take. It is 0 if no other is known to work, or if two may not run side by side.
func (a *Application) Fallback() int {
	if !a.HeldBack() || a.Rollout.From == a.Revision || a.Update.Strategy == Recreate {
		return 0
	}
	return a.Rollout.From
}

// WantsIndex reports whether a fleet that has volumes may run that index: any with a buffer, or else one below its count.
func (a *Application) WantsIndex(index int) bool { return a.Buffer != nil || index < a.Count }

// ReplacesInPlace reports whether a container that is removed keeps its place for its successor.
func (a *Application) ReplacesInPlace(c *Container) bool {
	if d := c.Drain; d != nil && d.Restart && d.Outcome == "" && c.Revision == a.Revision {
		return a.Kind == Fleet && !a.Stopped && !a.IsAwaiting() && c.SilentSince == 0 && (a.Buffer == nil || c.Claim == nil)
	}
	if d := c.Drain; d != nil && (d.Outcome != "" || a.Fallback() != 0 && d.Successor != a.Revision) {
		return false
	}
	return a.Rollout != nil && a.Update.Strategy == InPlace && c.Revision != 0 && c.Revision != a.Revision &&
		c.SilentSince == 0 && (a.Buffer == nil || c.Claim == nil)
}

const (
	// DefaultProbation is how long after its rollout a revision may still be found to have failed.
	DefaultProbation = 10 * Minute
	// FailuresOnProbation is how often over half of a revision's containers must each fail.
	FailuresOnProbation = 3
)

// ProbationTime returns the setting, or its default.
func (u *Update) ProbationTime() Duration {
	if u.Probation == nil {
		return DefaultProbation
	}
	return *u.Probation
}

// Probation is the time in which a revision that keeps failing is marked as failed.
//
// Probation is how a fleet's program has done since it last changed. It is shared with earlier
// forms of the application's record, so it is replaced and not changed.
type Probation struct {
	// Until is zero before the first container is placed.
	Until Time `codec:"until,omitempty" json:",omitempty"`
	// From is the revision that it is rolled back to, or 0 if it is only marked.
	//
	// From is the latest revision before it that is known to work, or 0.
	From int `codec:"from,omitempty"`
	// FailedOnce counts the indexes that have failed, and Failing those that have FailuresOnProbation times.
	FailedOnce int `codec:"failed_once,omitempty" json:"-"`
	Failing    int `codec:"failing,omitempty" json:"-"`
	// Lifetime is the longest that a container has run before it failed.
	Lifetime Duration `codec:"lifetime,omitempty" json:"-"`
	// Verdict says why it has failed, and is empty if it has not.
	Verdict string `codec:"verdict,omitempty"`
}

// Failed reports whether there is a verdict. p may be nil.
func (p *Probation) Failed() bool { return p != nil && p.Verdict != "" }

// InDoubt reports whether the fleet's revision has failed, or most of its containers have since the one before worked.
func (a *Application) InDoubt(now Time) bool {
	p := a.Probation
	return p.Failed() || p != nil && p.From != 0 && 2*p.FailedOnce > a.Count && now < p.Until
}

// StableAfter is how long a container must live for its end not to count as a crash.
const StableAfter = 30 * Second

// RecoversAt returns when a fleet will have put its crashes and any verdict behind it, if no container ends. It is 0 if it has neither, or is not full.
func (a *Application) RecoversAt(live []*Container) (at Time) {
	if a.Crashes.InARow == 0 && !a.Probation.Failed() {
		return 0
	}
	ready, proof := 0, StableAfter
	if a.Probation.Failed() { // each must clearly outlive those that failed
		proof = max(a.Probation.Lifetime*3/2+Second, *a.Update.MinUptime)
	}
	for _, c := range live {
		if c.Active() && c.Ready() && c.Revision == a.Revision {
			ready, at = ready+1, max(at, c.RunningSince.Add(proof))
		}
	}
	if ready < max(a.Count, 1) {
		return 0
	}
	return at
}

// UnexpectedRevision is the error for an order that was meant for another revision.
func UnexpectedRevision(kind Kind, name string, current, expected int) error {
	return Errorf(Conflict, "%s %q is at revision %d, not %d, so nothing was done; see `muster revisions %[2]s`", kind, name, current, expected)
}

// Strategy is how a fleet replaces its outdated containers.
type Strategy string

// The strategies.
const (
	// Rolling replaces a few at a time.
	Rolling Strategy = "rolling"
	// Canary replaces a few, and rolls on once a person promotes them.
	Canary Strategy = "canary"
	// Recreate starts none until all the old ones have ended.
	Recreate Strategy = "recreate"
	// InPlace gives each new container the node, ports and index of one that has ended.
	InPlace Strategy = "in_place"
)

var strategies = []string{string(Rolling), string(Canary), string(Recreate), string(InPlace)}

// Defaults of an update.
const (
	DefaultPace      Amount = "25%"
	DefaultMinUptime        = Second
	DefaultDeadline         = 10 * Minute
)

// Update holds the settings of a fleet's rollouts. Changing them restarts nothing.
type Update struct {
	Strategy Strategy `codec:"strategy,omitempty" json:",omitempty"`
	// Surge is how many may run beyond the count, and Unavailable how many of the count may be unready.
	Surge       Amount `codec:"surge,omitempty" json:",omitempty"`
	Unavailable Amount `codec:"unavailable,omitempty" json:",omitempty"`
	// Canaries, if set, is how many are replaced before Promote.
	Canaries Amount `codec:"canaries,omitempty" json:",omitempty"`
	// MinUptime is how long a new container must have run before its readiness counts.
	MinUptime *Duration `codec:"min_uptime,omitempty" json:",omitempty"`
	// Deadline is how long a rollout may wait for a new container before it is rolled back. Zero is for ever.
	Deadline *Duration `codec:"deadline,omitempty" json:",omitempty"`
	// Probation is how long after its rollout a revision that keeps failing is rolled back. Nil is ten minutes, and zero never.
	Probation *Duration `codec:"probation,omitempty" json:",omitempty" since:"2"`
}

// Pace returns Surge and Unavailable for a count. If there is a count, one of them is above zero.
func (u *Update) Pace(count int) (surge, unavailable int) {
	if u.Strategy == Recreate {
		return 0, count
	}
	if surge = min(u.Surge.Ceil(count), count); surge == 0 {
		return 0, u.Unavailable.Ceil(count)
	}
	return surge, u.Unavailable.Floor(count)
}

func (u *Update) fillDefaults(everyNode, hasVolumes bool) {
	if u.Strategy == "" && u.Canaries != "" {
		u.Strategy = Canary
	} else if u.Strategy == "" && hasVolumes {
		u.Strategy = InPlace
	}
	u.Strategy = keyword(u.Strategy, Rolling)
	u.MinUptime, u.Deadline = cmp.Or(u.MinUptime, new(DefaultMinUptime)), cmp.Or(u.Deadline, new(DefaultDeadline))
	if u.Strategy == Canary {
		u.Canaries = cmp.Or(u.Canaries, "1")
	}
	if u.Strategy != Recreate && hasVolumes {
		u.Unavailable = cmp.Or(u.Unavailable, "1")
	} else if u.Strategy != Recreate {
		u.Unavailable = cmp.Or(u.Unavailable, DefaultPace)
	}
	if u.Strategy != Recreate && u.Strategy != InPlace && !everyNode && !hasVolumes {
		u.Surge = cmp.Or(u.Surge, DefaultPace)
	}
}

func (u *Update) normalize(kind Kind, everyNode, hasVolumes bool) error {
	if kind != Fleet {
		if *u != (Update{}) {
			return FieldPath{"update"}.Refuse("only a fleet is rolled out; remove the block, or make this a fleet")
		}
		return nil
	}
	u.fillDefaults(everyNode, hasVolumes)
	at := func(name string) FieldPath { return FieldPath{"update", name} }
	if err := cmp.Or(
		u.Surge.validate(at("surge")), u.Unavailable.validate(at("unavailable")), u.Canaries.validate(at("canaries")),
		ValidateDuration(at("min_uptime"), *u.MinUptime, 0), ValidateDuration(at("deadline"), *u.Deadline, 0),
		ValidateDuration(at("probation"), u.ProbationTime(), 0),
	); err != nil {
		return err
	}
	switch name := string(u.Strategy); {
	case !slices.Contains(strategies, name):
		return at("strategy").Refuse("%q is not among %q.%s", name, strategies, DidYouMean(name, strategies))
	case u.Strategy == Recreate && u.Surge+u.Unavailable+u.Canaries != "":
		return at("strategy").Refuse("recreate replaces all containers at once, so remove surge, unavailable and canaries")
	case u.Strategy == Rolling && u.Canaries != "":
		return at("canaries").Refuse(`a rolling update waits for nobody; set strategy = "canary", or remove canaries`)
	case u.Canaries != "" && u.Canaries.isZero():
		return at("canaries").Refuse("there must be at least one")
	case !u.Surge.isZero() && u.Strategy == InPlace:
		return at("surge").Refuse("in_place starts each container where another has ended, so remove surge")
	case !u.Surge.isZero() && everyNode:
		return at("surge").Refuse("with every_node there is no node for a spare container, so remove surge")
	case u.Strategy != Recreate && u.Surge.isZero() && u.Unavailable.isZero():
		return at("unavailable").Refuse("with no surge, and none unavailable, nothing could be replaced; raise one of them")
	case *u.Deadline != 0 && *u.Deadline <= *u.MinUptime:
		return at("deadline").Refuse(`%s is over before a min_uptime of %s; raise it, or set "0s" for none`, *u.Deadline, *u.MinUptime)
	}
	return nil
}

// Amount is a number of containers, such as "2", or a share of some count, such as "25%". Empty is unset.
type Amount string

// UnmarshalJSON also takes a bare number.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Amount(data)
	return nil
}

func (a Amount) percent() (p Percent, isShare bool) {
	p, err := ParsePercent(string(a))
	return p, err == nil
}

// Floor returns the amount out of count, rounded down.
func (a Amount) Floor(count int) int {
	if p, isShare := a.percent(); isShare {
		return int(p.of(int64(count)))
	}
	n, _ := strconv.Atoi(string(a)) // unset is 0
	return n
}

// Ceil returns the amount out of count, rounded up.
func (a Amount) Ceil(count int) int {
	if p, isShare := a.percent(); isShare {
		return count - int((Whole - p).of(int64(count)))
	}
	return a.Floor(count)
}

func (a Amount) isZero() bool { return a.Ceil(1) == 0 }

func (a Amount) validate(at FieldPath) error {
	n, err := strconv.Atoi(string(a))
	switch {
	case a == "":
		return nil
	case err == nil:
		return ValidateRange(at, n, 0, MaxCount)
	case !strings.Contains(string(a), "%"):
		return at.Refuse(`%q is neither a whole number nor a percentage, such as "25%%"`, a)
	}
	if _, err := ParsePercent(string(a)); err != nil {
		return at.Refuse("%v", err)
	}
	return nil
}
