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
	step(*by).move(&tx.now)
	editAll(tx, clusters, func(c *structs.Cluster) { c.Stepped += *by; step(*by).move(&c.HandedOverAt) })
	editAll(tx, callers, func(c *caller) { step(*by).move(&c.SeenAt) })
	editAll(tx, bars, func(b *structs.Bar) { step(*by).move(&b.At) })
	moveWaits(tx, step(*by))
	tx.touch(Takeovers)
	return structs.None{}, nil
})

type step structs.Duration

func (by step) move(times ...*structs.Time) {
	for _, t := range times {
		if *t != 0 {
			*t = max(t.Add(structs.Duration(by)), 1) // 0 means never
		}
	}
}

// moveWaits covers the tables that a restore brings back.
func moveWaits(tx *tx, by step) {
	editAll(tx, pieces, func(p *piece) { by.move(&p.At) })
	editAll(tx, lockDelays, func(d *lockDelay) { by.move(&d.Until) })
	editAll(tx, members, func(m *structs.Member) { by.move(&m.Since) })
	editAll(tx, workers, func(w *structs.Worker) {
		by.move(&w.SilentSince)
		editShared(&w.Drain, func(d *structs.NodeDrain) { by.move(&d.Since, &d.Deadline, &d.JobDeadline) })
	})
	editAll(tx, volumeSets, func(s *structs.VolumeSet) { editShared(&s.Failure, func(f *structs.MoveFailure) { by.move(&f.At) }) })
	editAll(tx, containers, func(c *structs.Container) {
		by.move(&c.CreatedAt, &c.RunningSince, &c.HeldSince, &c.SilentSince, &c.EndedAt, &c.AccountedUntil)
		editShared(&c.Notice, func(n *structs.Notice) { by.move(&n.At) })
		editShared(&c.Claim, func(c *structs.Claim) { by.move(&c.Since) })
		editShared(&c.LostClaim, func(c *structs.Claim) { by.move(&c.Since) })
	})
	editAll(tx, applications, func(app *structs.Application) {
		by.move(&app.SurplusSince, &app.Crashes.Last, &app.CreatedAt, &app.EndedAt, &app.StoppedAt)
		editShared(&app.Rollout, func(r *structs.Rollout) { by.move(&r.Newest, &r.StalledSince) })
		editShared(&app.Probation, func(p *structs.Probation) { by.move(&p.Until) })
		editShared(&app.External, func(e *structs.ExternalState) {
			e.FailedAt = slices.Clone(e.FailedAt)
			for i := range e.FailedAt {
				by.move(&e.FailedAt[i])
			}
		})
		app.Progress.Again = slices.Clone(app.Progress.Again)
		for i := range app.Progress.Again {
			by.move(&app.Progress.Again[i].At)
		}
	})
}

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
