package job

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestPlan(t *testing.T) {
	type job = structs.Application
	for name, tc := range map[string]struct {
		job      job
		ask      []int
		removals int
	}{
		"under way":    {job{Count: 3, Progress: structs.Progress{Next: 1}}, []int{1, 2}, 0},
		"reruns first": {job{Count: 4, Progress: structs.Progress{Next: 3, Again: []int{2, 1}}}, []int{2, 1, 3}, 0},
		"all are out":  {job{Count: 1, Progress: structs.Progress{Next: 1}}, nil, 0},
		"stopped":      {job{Count: 3, Stopped: true}, nil, 1},
		"changed":      {job{Count: 1, Attempt: 1}, []int{0}, 1},
	} {
		plan := Plan(&tc.job, []*structs.Container{{}}, 1)
		if !slices.Equal(plan.Ask.Indexes, tc.ask) || plan.Ask.Count != len(tc.ask) || len(plan.Removals) != tc.removals {
			t.Errorf("%s: Plan = %+v", name, plan)
		}
	}
}

func TestLargeJobListsOneRoundOfIndexes(t *testing.T) {
	if ask := Plan(&structs.Application{Count: structs.MaxCount}, nil, 1).Ask; ask.Count != structs.MaxCount || len(ask.Indexes) != structs.MaxRoundItems {
		t.Errorf("it asks for %d and lists %d", ask.Count, len(ask.Indexes))
	}
}
