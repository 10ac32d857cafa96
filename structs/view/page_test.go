package view

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestContainerPage(t *testing.T) {
	running := structs.Process{StartedAt: 1}
	all := []*structs.Container{
		{Identity: structs.Identity{ID: "old", Node: "a"}, Outcome: structs.PhaseFailed, EndedAt: 1},
		{Identity: structs.Identity{ID: "recent", Node: "a"}, Outcome: structs.PhaseStopped, EndedAt: 2, Drain: &structs.Drain{}},
		{Identity: structs.Identity{ID: "claimed", Index: 2, Node: "b"}, Process: running, Claim: &structs.Claim{}, Drain: &structs.Drain{}},
		{Identity: structs.Identity{ID: "pending", Index: 1, Node: "b"}},
		{Identity: structs.Identity{ID: "ready", Node: "a"}, Process: running},
	}
	for name, tc := range map[string]struct {
		query ContainerPageQuery
		want  []string
		total int
	}{
		"live by index, then latest": {ContainerPageQuery{}, []string{"ready", "pending", "claimed", "recent", "old"}, 5},
		"second page":                {ContainerPageQuery{PageQuery: PageQuery{Offset: 2, Limit: 2}}, []string{"claimed", "recent"}, 5},
		"past the end":               {ContainerPageQuery{PageQuery: PageQuery{Offset: 6}}, nil, 5},
		"ended are not draining":     {ContainerPageQuery{PageQuery: PageQuery{Show: "draining"}}, []string{"claimed"}, 1},
		"search on a node":           {ContainerPageQuery{Node: "A", PageQuery: PageQuery{Search: "RE"}}, []string{"ready", "recent"}, 2},
	} {
		if err := tc.query.Normalize(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		page := tc.query.Page(slices.Clone(all))
		var got []string
		for _, c := range page.Items {
			got = append(got, c.ID)
		}
		if !slices.Equal(got, tc.want) || page.Total != tc.total {
			t.Errorf("%s: got %v of %d, want %v of %d", name, got, page.Total, tc.want, tc.total)
		}
	}
}
