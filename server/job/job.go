// Package job is the built-in master that runs each of an application's indexes
// to completion. It is a pure function of the state.
package job

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// maxBackingOff is how many indexes may wait for a retry before no new one starts.
// It bounds the job's record when every index fails.
const maxBackingOff = 512

const backingOffFor = "backing off before a retry; the last failure was "

// Plan asks for the indexes that must run again, and then for those that never have.
// settled counts the active containers, within their time limits and of no gang, that live leaves out. It may also leave out those that are Over.
func Plan(job *structs.Application, live []*structs.Container, settled int, clock structs.Clock) wire.Plan {
	var plan wire.Plan
	active, now := plan.RemoveObsolete(job, live, clock), clock.Now
	if job.Scheduled() && !job.Stopped {
		followSchedule(&plan, job, now)
	}
	if job.Unfinished() && !job.IsAwaiting() {
		enforceTimeLimit(&plan, job, active, now)
		if job.Gang {
			askForGang(&plan, job, live, now)
		} else {
			ask(&plan, job, live, settled, now)
		}
	}
	return plan
}

func followSchedule(plan *wire.Plan, job *structs.Application, now structs.Time) {
	if due := job.Schedule.Next(job.FiredAt); due > now {
		plan.Wake(due)
	} else {
		plan.Due = due
	}
}

func enforceTimeLimit(plan *wire.Plan, job *structs.Application, active []*structs.Container, now structs.Time) {
	for _, c := range active {
		switch deadline := c.RunningSince.Add(job.TimeLimit); {
		case job.TimeLimit == 0 || c.RunningSince == 0 || c.SilentSince != 0:
		case now < deadline:
			plan.Wake(deadline)
		default:
			plan.Remove(job, c, "it passed its time limit of "+job.TimeLimit.String())
			plan.Removals[len(plan.Removals)-1].Drain.Outcome = structs.PhaseFailed
		}
	}
}

func ask(plan *wire.Plan, job *structs.Application, live []*structs.Container, settled int, now structs.Time) {
	// An index is busy until its last container has ended, unless that one's node was given up on.
	busy, running := map[int]bool{}, settled
	for _, c := range live {
		if c.Active() || c.SilentSince == 0 {
			if running++; !c.Active() || c.Attempt != job.Attempt {
				busy[c.Index] = true
			}
		}
	}
	var due []int
	backingOff, fresh := 0, job.Count-job.Progress.Next
	for _, rerun := range job.Progress.Again {
		if rerun.At > now {
			backingOff++
			plan.Wake(rerun.At)
		} else if !busy[rerun.Index] {
			due = append(due, rerun.Index)
		}
	}
	wanted, missing := len(due)+fresh, len(job.Progress.Again)+fresh
	if backingOff >= maxBackingOff {
		wanted = len(due)
	}
	for next := job.Progress.Next; len(due) < min(wanted, wire.MaxPlacements); next++ {
		if busy[next] {
			wanted = len(due) // new indexes are handed out in order
			break
		}
		due = append(due, next)
	}
	switch room := max(job.Parallelism-running, 0); {
	case job.Parallelism > 0 && room < wanted:
		wanted, plan.Waiting = room, fmt.Sprintf("its parallelism is %d, so raise that to run more at once", job.Parallelism)
	case backingOff > 0:
		plan.Waiting = backingOffFor + job.LastFailure
	case wanted < missing:
		plan.Waiting = "an earlier container of the same index is still stopping"
	}
	plan.Ask = structs.Ask{Count: wanted, Indexes: due[:min(len(due), wanted, wire.MaxPlacements)]}
	if plan.Withheld = missing - wanted; plan.Withheld > 0 {
		plan.Waiting = fmt.Sprintf("%d of %d waiting: %s", plan.Withheld, job.Count, plan.Waiting)
	}
}

// askForGang waits until all the earlier ranks have ended, so that none of them meets the next ones.
func askForGang(plan *wire.Plan, job *structs.Application, live []*structs.Container, now structs.Time) {
	again := job.Progress.Again
	left := slices.DeleteFunc(slices.Clone(live), func(c *structs.Container) bool { return !c.Active() && c.SilentSince != 0 })
	switch {
	case job.Progress.Next > 0 && len(again) == 0:
		return
	case len(again) > 0 && again[0].At > now:
		plan.Wake(again[0].At)
		plan.Waiting = backingOffFor + job.LastFailure
	case len(left) > 0:
		plan.Waiting = "its gang has " + structs.Plural(len(left), "earlier rank") + " still to stop"
	default:
		plan.Ask = structs.Ask{Gang: true, Count: job.Count, Indexes: make([]int, job.Count)}
		for index := range job.Count {
			plan.Ask.Indexes[index] = index
		}
		return
	}
	plan.Withheld, plan.Waiting = job.Count, fmt.Sprintf("%d of %[1]d waiting: %s", job.Count, plan.Waiting)
}
