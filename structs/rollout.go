package structs

import "fmt"

// Rollout lasts from a new revision of a fleet until that has replaced the others and is ready.
type Rollout struct {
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
	if r == nil || r.StalledSince == 0 || r.From == 0 || r.From == a.Revision || *a.Update.Deadline == 0 {
		return 0
	}
	return r.StalledSince.Add(*a.Update.Deadline)
}

// HeldBack reports whether a rollout may go only so far until a person acts.
func (a *Application) HeldBack() bool {
	r := a.Rollout
	return r != nil && (r.Paused || !r.Promoted && a.Update.Canaries != "")
}

// Fallback returns the revision that fills the places which a rollout that is held back may
// not take. It is 0 if no other is known to work, or if two may not run side by side.
func (a *Application) Fallback() int {
	if !a.HeldBack() || a.Rollout.From == a.Revision || a.Update.Strategy == Recreate {
		return 0
	}
	return a.Rollout.From
}

// ReplacesInPlace reports whether a container that is removed keeps its place for its successor.
func (a *Application) ReplacesInPlace(c *Container) bool {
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
