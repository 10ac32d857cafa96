package planner

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// BenchmarkReplacement times all that the leader computes when a container ends and another takes
// its place: both commands and the planning. The nodes are full, with twenty containers each.
func BenchmarkReplacement(b *testing.B) {
	const perNode = 20
	for _, size := range []struct{ nodes, jobs int }{{500, 100}, {5000, 100}, {5000, 1000}, {5000, 1}} {
		b.Run(fmt.Sprintf("nodes=%d/jobs=%d", size.nodes, size.jobs), func(b *testing.B) {
			w := newWorld(b, 1)
			for range size.nodes {
				w.addNode(perNode)
			}
			for i := range size.jobs {
				w.apply(app("job", fmt.Sprint("job", i), structs.MaxCount, 1))
			}
			for w.plan() {
			}
			for b.Loop() {
				node := pick(w, w.nodes...)
				for _, c := range w.fsm.State().ContainersOn(node) {
					if !c.Ended() {
						ended := wire.ContainerReport{ID: c.ID, Process: structs.Process{StartedAt: 1, Exit: &structs.Exit{}}}
						commit(w, fsm.ApplyReport, wire.Report{Node: node, Sequence: w.index, Containers: []wire.ContainerReport{ended}})
						break
					}
				}
				w.now = w.now.Add(structs.Millisecond)
				w.plan()
			}
		})
	}
}
