package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// StepClock moves the cluster's time, and with it every time that a wait is counted from or to.
// So a wait keeps its length when the leader's clock is set. Dates stay: a token's expiry, how far
// a schedule has been dealt with, and history. So do the times that nodes report, by their own clocks.
//
// The leader's loops hold times too, so they start again, and their earlier decisions are refused.
var StepClock = newCommand(101, "step the clock", structs.Format2, func(tx *tx, by *structs.Duration) (structs.None, error) {
	move := func(times ...*structs.Time) {
		for _, t := range times {
			if *t != 0 {
				*t = max(t.Add(*by), 1) // 0 means never
			}
		}
	}
	move(&tx.now)
	editAll(tx, clusters, func(c *structs.Cluster) { c.Stepped += *by; move(&c.HandedOverAt) })
	editAll(tx, callers, func(c *caller) { move(&c.SeenAt) })
	editAll(tx, pieces, func(p *piece) { move(&p.At) })
	editAll(tx, lockDelays, func(d *lockDelay) { move(&d.Until) })
	editAll(tx, members, func(m *structs.Member) { move(&m.Since) })
	editAll(tx, workers, func(w *structs.Worker) {
		move(&w.SilentSince)
		editShared(&w.Drain, func(d *structs.NodeDrain) { move(&d.Since, &d.Deadline) })
	})
	editAll(tx, containers, func(c *structs.Container) {
		move(&c.CreatedAt, &c.RunningSince, &c.HeldSince, &c.SilentSince, &c.EndedAt)
		editShared(&c.Notice, func(n *structs.Notice) { move(&n.At) })
		editShared(&c.Claim, func(c *structs.Claim) { move(&c.Since) })
		editShared(&c.LostClaim, func(c *structs.Claim) { move(&c.Since) })
	})
	editAll(tx, applications, func(app *structs.Application) {
		move(&app.SurplusSince, &app.Crashes.Last, &app.CreatedAt, &app.EndedAt, &app.StoppedAt)
		editShared(&app.Rollout, func(r *structs.Rollout) { move(&r.Newest, &r.StalledSince) })
		editShared(&app.Probation, func(p *structs.Probation) { move(&p.Until) })
		app.Progress.Again = slices.Clone(app.Progress.Again)
		for i := range app.Progress.Again {
			move(&app.Progress.Again[i].At)
		}
	})
	tx.touch(Takeovers)
	return structs.None{}, nil
})

// Stepped returns the sum of the clock's steps.
func (s *State) Stepped() structs.Duration { return s.settled().Stepped }

func editAll[T any](tx *tx, t *table[T], change func(*T)) {
	for _, row := range t.list(tx.State, "") {
		row = new(*row)
		change(row)
		t.put(tx, row)
	}
}

// editShared replaces a part that a row shares with its earlier forms, if it has one.
func editShared[T any](part **T, change func(*T)) {
	if *part != nil {
		*part = new(**part)
		change(*part)
	}
}
