package structs

import "fmt"

// Rollout lasts from a new revision of a fleet until that has replaced the others and is ready.
type Rollout struct {
	// From is the latest revision that is known to work, or 0.
	From     int  `codec:"from,omitempty"`
	Paused   bool `codec:"paused,omitempty"`
	Promoted bool `codec:"promoted,omitempty"`
	Headway
}

// Headway is what a fleet's master must remember of a rollout.
type Headway struct {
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
