package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const gang = "gang = true"

func nodesOf(t *testing.T, count, cores int) *world {
	w := newWorld(t, 1)
	for range count {
		w.addNode(cores)
	}
	return w
}

func (w *world) finishAll(app string) {
	for len(w.live(app)) > 0 {
		w.finish(app)
	}
}

func TestTwoGangsTakeTurns(t *testing.T) {
	w := nodesOf(t, 3, 2)
	w.apply(app("job", "a", 4, 1, gang), app("job", "b", 4, 1, gang), app("job", "huge", 7, 1, gang))
	w.expect("a=4 b=0 huge=0")
	w.expectReason("b", "4 of 4 waiting: its gang needs room for 4 ranks at once, each of 1 cpu and 256 MiB; there is room for 2")
	w.expectReason("huge", "the nodes could hold only 6, even when empty")
	if peers := w.fsm.State().Peers(w.live("a")[0]); len(strings.Split(peers, ",")) != 4 {
		t.Errorf("the peers are %q", peers)
	}
	w.finish("a")
	w.expect("a=3 b=0")
	w.finish("a")
	w.expect("a=2 b=4")
}

func TestAGangIsRefusedWholeIfOneRankIs(t *testing.T) {
	w := nodesOf(t, 2, 2)
	w.apply(app("job", "a", 4, 1, gang))
	round, _ := w.planner.Plan(w.now)
	commit(w, fsm.Silence, structs.Named{Name: round.Placements[3].Node})
	if refused := commit(w, fsm.ApplyRound, *round); refused != 4 || len(w.live("a")) != 0 || w.status("a").Progress.Next != 0 {
		t.Errorf("%d were refused:\n%s", refused, w.describe())
	}
}

func TestRanksFailAndRetryTogether(t *testing.T) {
	w := nodesOf(t, 2, 2)
	w.apply(app("job", "a", 4, 1, gang, "retries = 1"))
	w.expect("a=4")
	w.finish("a")
	w.end("a", 1)
	w.expect("a=4")
	if status := w.status("a"); status.Succeeded != 0 || slices.ContainsFunc(w.live("a"), func(c *structs.Container) bool { return c.Attempt != 2 }) {
		t.Fatalf("a rank of the first try is left: %+v", status)
	}
	w.end("a", 1)
	if w.expect("a=0"); w.status("a").State != view.StateFailed || w.status("a").Failed != 4 {
		t.Errorf("after its last retry: %+v", w.status("a"))
	}
}

func TestRanksArePreemptedTogether(t *testing.T) {
	w := nodesOf(t, 2, 3)
	w.apply(queue("live", guarantee(100)), app("job", "a", 6, 1, gang))
	w.expect("a=6")
	w.apply(app("fleet", "web", 2, 1, in("live")))
	w.expect("web=2 a=0")
	for _, c := range w.fsm.State().Containers(&wire.ContainerQuery{Application: "a"}) {
		if c.Outcome != structs.PhasePreempted {
			t.Errorf("%s is %s", c.ID, c.Phase())
		}
	}
	w.expectPreempted(1)
	commit(w, fsm.Stop, wire.Stopping{Name: "web"})
	w.expect("a=6")
}

func TestAGangPreemptsForAllItsRanksOrForNone(t *testing.T) {
	w := nodesOf(t, 2, 4)
	w.apply(queue("ml", guarantee(75)), app("fleet", "arena", 3, 1), app("job", "bake", 9, 1))
	w.expect("arena=3 bake=5")
	w.apply(app("job", "a", 6, 1, gang, in("ml")))
	w.expect("a=0 bake=5")
	w.expectPreempted(0)
	w.apply(app("job", "a", 4, 1, gang, in("ml")))
	w.expect("a=4 bake=1")
	w.expectPreempted(4)
}

func TestSmallJobsDoNotStarveAGang(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes           int
		setting, reason string
	}{
		"on the nodes":   {2, "", "room is kept for the 4 ranks of gang a"},
		"under a max":    {5, `max = "40%"`, "the rest of its queue's limit is kept for the 4 ranks of gang a"},
		"under user_max": {5, `user_max = "40%"`, "the rest of its queue's limit is kept for the 4 ranks of gang a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := nodesOf(t, tc.nodes, 2)
			w.apply(queue("default", tc.setting), app("job", "small", 100, 1))
			w.expect("small=4")
			w.apply(app("job", "a", 4, 1, gang))
			for left := 3; left > 0; left-- {
				w.finish("small")
				w.expect(fmt.Sprintf("a=0 small=%d", left))
				w.expectReason("small", tc.reason)
				w.failOver()
				w.settle()
			}
			w.finish("small")
			w.expect("a=4 small=0")
		})
	}
}

func TestGangsDoNotStarveAnotherUsersSmallJob(t *testing.T) {
	w := nodesOf(t, 2, 2)
	w.user = "ann"
	w.apply(app("job", "a", 4, 1, gang), app("job", "b", 4, 1, gang))
	w.expect("a=4 b=0")
	w.user = "bob"
	w.apply(app("job", "small", 1, 1))
	w.settle()
	w.now = w.now.Add(structs.Minute)
	w.finishAll("a")
	w.expect("small=1 b=0")
}

func TestAJobThatEndsInTimeRunsBeforeAGang(t *testing.T) {
	w := nodesOf(t, 2, 2)
	w.apply(app("job", "first", 2, 1, `time_limit = "1h"`))
	w.expect("first=2")
	w.apply(app("job", "a", 4, 1, gang))
	w.settle()
	w.apply(app("job", "long", 1, 1, `time_limit = "2h"`), app("job", "endless", 1, 1), app("job", "short", 9, 1, `time_limit = "40m"`))
	w.expect("a=0 long=0 endless=0 short=2")
	w.now = w.now.Add(30 * structs.Minute)
	w.finishAll("short")
	w.expect("a=0 short=0")
	w.expectReason("long", "but for jobs whose time_limit ends by 02:00:00 UTC")
	w.finishAll("first")
	w.expect("a=4")
}

func TestAGangThatWaitsForEndlessWorkLendsItsRoom(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes   int
		setting string
	}{"on the nodes": {2, ""}, "under a max": {5, `max = "40%"`}} {
		t.Run(name, func(t *testing.T) {
			w := nodesOf(t, tc.nodes, 2)
			w.apply(queue("default", tc.setting), app("job", "notebook", 1, 1))
			w.expect("notebook=1")
			w.apply(app("job", "a", 4, 1, gang))
			w.settle()
			w.apply(app("job", "long", 1, 1, `time_limit = "2h"`), app("job", "short", 99, 1, `time_limit = "1m"`))
			w.expect("a=0 long=0 short=3")
			w.now = w.now.Add(48 * structs.Hour)
			w.finishAll("short")
			w.expect("a=0 long=0 short=3")
			w.expectReason("a", "it waits for job notebook, which has no time_limit")
			w.finish("notebook")
			w.settle()
			w.now = w.now.Add(30 * structs.Second)
			w.finish("short")
			w.settle()
			w.now = w.now.Add(30 * structs.Second)
			w.finishAll("short")
			w.expect("a=4 short=0")
		})
	}
}

func TestAGangWithNoEndInSightKeepsAFleetOutForAnHour(t *testing.T) {
	w := nodesOf(t, 2, 2)
	w.apply(queue("web"), app("job", "notebook", 1, 1))
	w.expect("notebook=1")
	w.apply(app("job", "a", 4, 1, gang), app("job", "later", 1, 1))
	w.expect("a=0 later=0")
	w.apply(app("fleet", "site", 1, 1, in("web")))
	w.expect("site=0")
	w.now = w.now.Add(structs.Hour)
	w.expect("site=1")
}

func TestSmallGangsDoNotStarveALargeOne(t *testing.T) {
	w := nodesOf(t, 3, 2)
	finishOneOn := func(node string) {
		ended := false
		w.report(node, func(*structs.Container) *structs.Exit {
			if ended {
				return nil
			}
			ended = true
			return &structs.Exit{}
		})
		w.settle()
	}
	w.apply(app("job", "small", 1000, 1))
	w.expect("small=6")
	for _, block := range []string{app("job", "earlier", 1, 2, gang), app("job", "large", 3, 2, gang), app("job", "later", 1, 2, gang)} {
		w.now = w.now.Add(structs.Minute)
		w.apply(block)
	}
	finishOneOn("n0")
	w.expectReason("earlier", "kept for it")
	finishOneOn("n1") // a hold here would outlast the earlier one
	finishOneOn("n0")
	w.expect("earlier=1 large=0 later=0")
	for _, node := range []string{"n1", "n1", "n2", "n2", "n0"} {
		finishOneOn(node)
		w.expect("later=0")
	}
	w.expect("large=3 later=0 small=0")
}

func TestRanksThatFailWhileOneIsSilentUseNoRetry(t *testing.T) {
	w := nodesOf(t, 2, 1)
	w.apply(app("job", "a", 2, 1, gang))
	w.expect("a=2")
	commit(w, fsm.Silence, structs.Named{Name: "n1"})
	w.report("n0", func(*structs.Container) *structs.Exit { return &structs.Exit{Code: 1} })
	if job := w.fsm.State().Application("a"); job.EndedAt != 0 || job.Attempt != 2 || len(job.Progress.Again) != 2 {
		t.Errorf("the job is %+v", job)
	}
}
