// Package job is the built-in master that runs each of an application's indexes
// to completion. It is a pure function of the state, and muster's own.
package job

import "github.com/muster-cluster/muster/structs"

// Plan asks for the indexes that must run again, and then for those that never have.
func Plan(job *structs.Application, live []*structs.Container, now structs.Time) structs.Plan {
	var plan structs.Plan
	if plan.Weed(job, live, now); job.Stopped {
		return plan
	}
	again, next := job.Progress.Again, job.Progress.Next
	plan.Ask.Count = len(again) + job.Count - next
	plan.Ask.Indexes = append(plan.Ask.Indexes, again[:min(len(again), structs.MaxRoundItems)]...)
	for ; next < job.Count && len(plan.Ask.Indexes) < structs.MaxRoundItems; next++ {
		plan.Ask.Indexes = append(plan.Ask.Indexes, next)
	}
	return plan
}
