package job

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestPlan(t *testing.T) {
	type job = structs.Application
	for name, tc := range map[string]struct {
		job      job
		ask      []int
		removals int
	}{
		"under way":    {job{Count: 3, Progress: structs.Progress{Next: 1}}, []int{1, 2}, 0},
		"reruns first": {job{Count: 4, Progress: structs.Progress{Next: 3, Again: []structs.Rerun{{Index: 2}, {Index: 1}}}}, []int{2, 1, 3}, 0},
		"backs off":    {job{Count: 3, Progress: structs.Progress{Next: 2, Again: []structs.Rerun{{Index: 1, At: 2}}}}, []int{2}, 0},
		"parallelism":  {job{Count: 9, Batch: structs.Batch{Parallelism: 3}, Progress: structs.Progress{Next: 1}}, []int{1, 2}, 0},
		"not yet due":  {job{Count: 1, Idle: true}, nil, 0},
		"all are out":  {job{Count: 1, Progress: structs.Progress{Next: 1}}, nil, 0},
		"stopped":      {job{Count: 3, Stopped: true}, nil, 1},
		"changed":      {job{Count: 1, Attempt: 1}, nil, 1}, // index 0 is still running
	} {
		plan := Plan(&tc.job, []*structs.Container{{}}, 0, structs.Clock{Now: 1})
		if !slices.Equal(plan.Ask.Indexes, tc.ask) || plan.Ask.Count != len(tc.ask) || len(plan.Removals) != tc.removals {
			t.Errorf("%s: Plan = %+v", name, plan)
		}
	}
}

func TestLargeJobListsOneRoundOfIndexes(t *testing.T) {
	if ask := Plan(&structs.Application{Count: structs.MaxCount}, nil, 0, structs.Clock{Now: 1}).Ask; ask.Count != structs.MaxCount || len(ask.Indexes) != wire.MaxPlacements {
		t.Errorf("it asks for %d and lists %d", ask.Count, len(ask.Indexes))
	}
}

func TestTimeLimit(t *testing.T) {
	job := &structs.Application{Count: 1, Progress: structs.Progress{Next: 1}, Batch: structs.Batch{TimeLimit: 10}}
	live := []*structs.Container{{RunningSince: 5}}
	if plan := Plan(job, live, 0, structs.Clock{Now: 14}); len(plan.Removals) > 0 || plan.WakeAt != 15 {
		t.Errorf("just before the limit, Plan = %+v", plan)
	}
	if plan := Plan(job, live, 0, structs.Clock{Now: 15}); len(plan.Removals) != 1 || plan.Removals[0].Drain.Outcome != structs.PhaseFailed {
		t.Errorf("at the limit, Plan = %+v", plan)
	}
}

func TestFailingJobStopsStartingIndexes(t *testing.T) {
	job := &structs.Application{Count: structs.MaxCount, Progress: structs.Progress{Next: maxBackingOff}}
	for index := range maxBackingOff {
		job.Progress.Again = append(job.Progress.Again, structs.Rerun{Index: index, At: 9})
	}
	if plan := Plan(job, nil, 0, structs.Clock{Now: 1}); plan.Ask.Count != 0 || plan.Withheld != structs.MaxCount || plan.WakeAt != 9 {
		t.Errorf("it asks for %d, withholds %d and wakes at %d", plan.Ask.Count, plan.Withheld, plan.WakeAt)
	}
}
