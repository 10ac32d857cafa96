package planner

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func TestJobFinishesAndFleetRollsDespiteFaults(t *testing.T) {
	const indexes, count = 200, 8
	w, finished, finishedUnseen := newWorld(t, testutil.Seed(t)), map[int]int{}, map[int]bool{}
	for range 3 {
		w.addNode(5)
	}
	step := func(node string, faults bool) {
		w.report(node, func(c *structs.Container) *structs.Exit {
			switch crashes := faults && w.IntN(10) == 0; {
			case w.IntN(2) == 0:
			case crashes && c.Application == "web":
				return &structs.Exit{Code: 1}
			case crashes || c.Stop != nil:
				return &structs.Exit{Code: structs.ExitUnknown}
			case c.Application == "bake" && c.MayReturn(): // nothing could stop it while its node was silent
				finishedUnseen[c.Index] = true
				return &structs.Exit{}
			case c.Application == "bake":
				finished[c.Index]++
				return &structs.Exit{}
			}
			return nil
		})
	}
	web := func(version string, count int) {
		w.apply(app("fleet", "web", count, 1, `port "main" {}`, `env = { V = "`+version+`" }`))
	}
	runUntilDone := func(check func()) {
		for range 1000 {
			w.now = w.now.Add(structs.Second)
			step(pick(w, w.nodes...), false)
			busy := w.plan()
			if check(); !busy && w.status("web").State == view.StateReady && len(w.live("web")) == count && len(w.live("bake")) == 0 {
				return
			}
		}
		t.Fatalf("the cluster does not settle:\n%s", w.describe())
	}

	w.apply(app("job", "bake", indexes, 1))
	for range 200 {
		w.now += structs.Time(w.Int64N(int64(20 * structs.Second)))
		switch node := pick(w, w.nodes...); w.IntN(8) {
		case 0:
			web(pick(w, "a", "b"), w.IntN(20))
		case 1:
			commit(w, fsm.Silence, structs.Named{Name: node})
		default:
			step(node, true)
		}
		w.plan()
	}
	web("stable", count)
	runUntilDone(func() {})
	for index := range indexes {
		if finished[index] > 1 || finished[index] == 0 && !finishedUnseen[index] {
			t.Errorf("index %d of the job finished %d times", index, finished[index])
		}
	}
	if bake := w.status("bake"); bake.State != view.StateSucceeded || bake.Waiting+w.status("web").Waiting != "" {
		t.Errorf("the job is %s, or something waits:\n%s", bake.State, w.describe())
	}

	web("next", count)
	runUntilDone(func() {
		status, serving := w.status("web"), len(w.fsm.State().Instances(&wire.ServiceQuery{Service: "web", Passing: true}))
		if active := status.Live - status.Draining; serving < count-count/4 || active > count+count/4 {
			t.Fatalf("a rollout of %d has %d serving and %d active", count, serving, active)
		}
	})
}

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
