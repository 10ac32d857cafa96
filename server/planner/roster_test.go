package planner

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// spreadOut returns eight nodes, each with five containers of web and room for three more.
func spreadOut(t *testing.T, kind string) *world {
	w := nodesOf(t, 8, 8)
	w.apply(app(kind, "web", 40, 1))
	w.expect("web=40")
	w.now = w.now.Add(structs.Hour)
	return w
}

// expectLooks has web's master make a pass, and checks how many containers it is shown, and how many have been removed.
func (w *world) expectLooks(shown, removed int) {
	w.t.Helper()
	w.settle()
	w.planner.apps.Add("web")
	w.plan()
	gone := slices.DeleteFunc(w.live("web"), (*structs.Container).Active)
	if got := w.planner.rosters["web"].open.Len(); got != shown || len(gone) != removed {
		w.t.Fatalf("the master is shown %d containers, and has removed %d; want %d and %d:\n%s", got, len(gone), shown, removed, w.describe())
	}
}

func TestAMasterLooksAtOneSilentContainerAndLosesEachInTime(t *testing.T) {
	for _, kind := range []string{"fleet", "job"} {
		w := spreadOut(t, kind)
		for _, node := range []string{"n5", "n2"} {
			commit(w, fsm.Silence, structs.Named{Name: node})
			w.expectLooks(1, 0)
			w.now = w.now.Add(20 * structs.Second)
		}
		w.now = w.now.Add(20*structs.Second - 1)
		if w.plan(); w.wakeAt != w.now+1 {
			t.Fatalf("a %s wakes in %s", kind, w.wakeAt.Sub(w.now))
		}
		second := w.wakeAt.Add(20 * structs.Second)
		w.expect("web=45")
		w.now = second.Add(-6 * structs.Second) // the new ones have lasted their min_uptime
		w.expectLooks(1, 5)
		w.now = second
		w.expect("web=50")
		w.now = w.now.Add(structs.Minute)
		w.expectLooks(0, 10)

		w.report("n5", obey)
		w.report("n2", obey)
		w.expect("web=40")
	}
}

func TestAWideOutageSparesSettledContainersUntilItNarrows(t *testing.T) {
	w := spreadOut(t, "fleet")
	for _, node := range []string{"n3", "n1", "n2"} {
		commit(w, fsm.Silence, structs.Named{Name: node})
		w.now = w.now.Add(structs.Second)
	}
	w.expectReason("web", "3 of 8 nodes are silent")
	w.now = w.now.Add(5 * structs.Minute)
	w.expectLooks(1, 0)
	w.expectReason("web", "force-leave n3")

	w.report("n3", obey)
	w.expectLooks(1, 0)
	w.now = w.now.Add(structs.FailoverGrace)
	w.expect("web=50")
}
