package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func zone(name string) func(*structs.Fingerprint) {
	return func(o *structs.Fingerprint) { o.Meta = map[string]string{"zone": name} }
}

func (w *world) expectNodes(app, want string) {
	w.t.Helper()
	w.settle()
	nodes := structs.Each(w.live(app), func(c *structs.Container) string { return c.Node })
	if slices.Sort(nodes); strings.Join(nodes, " ") != want {
		w.t.Fatalf("%s is on %v, want %s:\n%s", app, nodes, want, w.describe())
	}
}

func TestWhereContainersGo(t *testing.T) {
	for setting, want := range map[string]string{
		"":                "n0 n0 n1 n2",
		`spread = "node"`: "n0 n1 n2 n3",
		`spread = "zone"`: "n0 n1 n3 n3",
		`pack = true`:     "n3 n3 n3 n3",

		`constraint "zone" { in = ["b"] }`:            "n3 n3 n3 n3",
		`constraint "node" { not_in = ["N0", "n1"] }`: "n2 n2 n3 n3",
		`prefer "node" { in = ["n1"] }`:               "n0 n1 n1 n1",
		`resources = { gpu = 1 }`:                     "n2 n2",
	} {
		t.Run(setting, func(t *testing.T) {
			w := newWorld(t, 1)
			w.addNode(20, zone("a"))
			w.addNode(3, zone("a"))
			w.addNode(3, zone("a"), func(o *structs.Fingerprint) { o.Counted = map[string]int{"gpu": 2} })
			w.addNode(10, zone("b"))
			w.apply(app("fleet", "other", 1, 5, `constraint "node" { in = ["n3"] }`))
			w.settle()
			w.apply(app("fleet", "web", 4, 1, setting))
			w.expectNodes("web", want)
		})
	}
}

func TestEveryNodeFollowsTheNodes(t *testing.T) {
	w := newWorld(t, 1)
	apply := func(version string) {
		w.apply(`fleet "logs" {`, `command = ["`+version+`"]`, "every_node = true", `port "p" { static = 80 }`, `constraint "zone" {}`, "}")
	}
	apply("v1")
	w.expectReason("logs", "no node meets its constraints")
	w.addNode(1, zone("a"))
	w.addNode(1)
	w.addNode(1, zone("b"))
	w.expectNodes("logs", "n0 n2")

	apply("v2")
	for w.plan() {
	}
	if status := w.status("logs"); status.Draining != 1 || status.Outdated != 1 {
		t.Errorf("it does not roll one at a time: %+v", status)
	}
	w.expectNodes("logs", "n0 n2")

	w.offers["n0"], w.offers["n1"] = w.offers["n1"], w.offers["n0"]
	w.report("n0", obey)
	w.report("n1", obey)
	w.expectNodes("logs", "n1 n2")
	commit(w, fsm.Silence, structs.Named{Name: "n2"})
	w.expectNodes("logs", "n1 n2")
	if status := w.status("logs"); status.State != view.StateReady || status.Ready != 1 || status.Waiting != "" {
		t.Errorf("with a node silent: %+v", status)
	}
}

func TestSmallAsksDoNotStarveALargeOne(t *testing.T) {
	w := oneNode(t)
	w.apply(app("job", "small", 100, 1))
	w.expect("small=10")
	w.apply(app("job", "large", 1, 4))
	w.finish("small")
	w.expectReason("large", "node n0 is reserved for it")

	w.apply(app("fleet", "web", 1, 1))
	w.expect("small=9 web=1 large=0")
	for range 4 {
		w.finish("small")
		w.settle()
	}
	w.expect("small=5 web=1 large=1")
}

func TestNoRoomIsReservedWhereItWillNeverCome(t *testing.T) {
	w := oneNode(t)
	w.apply(app("fleet", "web", 7, 1))
	w.expect("web=7")
	w.apply(app("job", "large", 1, 4), app("job", "small", 9, 1))
	w.expect("large=0 small=3")
}

func TestScheduleFiresOnceForEachTime(t *testing.T) {
	w := oneNode(t)
	w.apply(app("job", "bake", 1, 1, `schedule = "0 * * * *"`, `time_zone = "Asia/Kolkata"`))
	if w.expect("bake=0"); w.wakeAt != w.now.Add(30*structs.Minute) {
		t.Fatalf("at %s it is next due at %s", w.now.Std(), w.wakeAt.Std())
	}
	for attempt, absence := range []structs.Duration{0, 0, 5 * structs.Hour} {
		w.now = w.wakeAt.Add(absence)
		w.expect("bake=1")
		w.finish("bake")
		w.failOver()
		if w.expect("bake=0"); w.status("bake").Attempt != attempt+1 {
			t.Fatalf("run %d is attempt %d", attempt+1, w.status("bake").Attempt)
		}
	}
}

func oneNode(t *testing.T, changes ...func(*structs.Fingerprint)) *world {
	w := newWorld(t, 1)
	w.addNode(10, changes...)
	return w
}

func TestGuaranteeIsTakenBackFromABorrower(t *testing.T) {
	w := oneNode(t)
	w.apply(queue("live", guarantee(70)), queue("batch", guarantee(30)), app("job", "bake", 20, 1, in("batch")))
	w.expect("bake=10")
	w.apply(app("fleet", "web", 9, 1, in("live")))
	w.expect("web=7 bake=3")
	w.expectReason("web", "2 of 9 waiting: each needs 1 cpu; queue live uses 7 of its 7 guaranteed; 0 free on 1 node; queue batch is within its guarantee")
	w.finish("bake")
	w.expect("web=7 bake=3")
	w.expectPreempted(7)
	if bake := w.status("bake"); bake.Failed > 0 || bake.LastFailure != "" {
		t.Errorf("preemption counts as failure: %+v", bake)
	}
	if w.failOver(); w.plan() || w.wakeAt != 0 {
		t.Errorf("a new leader of a cluster at rest writes, or wakes at %d", w.wakeAt)
	}
}

func TestPreemptionTakesNoMoreThanIsNeeded(t *testing.T) {
	w := oneNode(t)
	w.apply(queue("live", guarantee(100)), app("job", "big", 1, 6))
	w.expect("big=1")
	w.apply(app("job", "small", 2, 1))
	w.expect("small=2")
	w.apply(app("fleet", "web", 1, 7, in("live")))
	w.plan()
	w.failOver() // while the victim is stopping
	w.expect("web=1 big=0 small=2")
	w.expectPreempted(1)
}

func TestNothingIsPreemptedForRoomThatIsBeingGivenUp(t *testing.T) {
	w := oneNode(t)
	w.apply(queue("live", guarantee(70)), app("fleet", "old", 10, 1))
	w.expect("old=10")
	w.apply(app("fleet", "old", 8, 1), app("fleet", "web", 3, 1, in("live")))
	w.expect("old=7 web=3")
	w.expectPreempted(1)
}

func TestPreemptionFindsTheHolderOfACountedResource(t *testing.T) {
	const gpu = "resources = { gpu = 1 }"
	w := oneNode(t, func(o *structs.Fingerprint) { o.Counted = map[string]int{"gpu": 1} })
	w.apply(queue("live", guarantee(70)), app("job", "train", 1, 1, gpu))
	w.expect("train=1")
	w.apply(app("job", "bake", 3, 1))
	w.expect("bake=3")
	w.apply(app("fleet", "web", 1, 1, in("live"), gpu))
	w.expect("web=1 train=0 bake=3")
	w.expectReason("train", "each needs 1 gpu; queue default uses 0 of its 0 guaranteed; 0 free on 1 node")
}

func TestSiblingGivesWayUnderAParentsMax(t *testing.T) {
	w := oneNode(t)
	w.apply(queue("p", guarantee(40), `max = "40%"`), queue("p.x", guarantee(50)), queue("p.y", guarantee(50)), app("job", "x", 9, 1, in("p.x")))
	w.expectReason("x", "5 of 9 waiting: each needs 1 cpu; queue p uses 4 of its max of 4")
	w.apply(app("job", "y", 9, 1, in("p.y")))
	w.expect("x=2 y=2")
	w.expectPreempted(2)
}

func TestHeldContainersAreReclaimedOnlyWhereTheQueueSaysSo(t *testing.T) {
	w := oneNode(t)
	warned := func() (n int) {
		for _, c := range w.live("arena") {
			if c.Notice != nil {
				n++
			}
		}
		return n
	}
	w.apply(queue("live", guarantee(100)), app("fleet", "arena", 10, 1))
	w.expect("arena=10")
	w.apply(app("fleet", "web", 3, 1, in("live")))
	w.expectReason("web", "queue default borrows, but ending those of its containers that are not held would not make room")

	w.apply(queue("default", `reclaim_after = "1m"`))
	if w.expect("arena=10 web=0"); warned() != 3 {
		t.Fatalf("%d are warned", warned())
	}
	commit(w, fsm.Scale, wire.Scaling{Name: "web", Count: 2})
	w.failOver()
	if w.expect("arena=10 web=0"); warned() != 2 {
		t.Fatalf("%d are warned after less is needed", warned())
	}
	w.now = w.wakeAt
	w.expect("arena=8 web=2")
}

func TestWhoGetsRoomAsItComes(t *testing.T) {
	a, b := app("job", "a", 20, 1, in("q")), app("job", "b", 20, 1, in("q"))
	for name, tc := range map[string]struct {
		file         []string
		want, reason string
	}{
		"fair":                 {[]string{queue("q"), a, b}, "a=5 b=5", "0 free on 1 node"},
		"fifo":                 {[]string{queue("q", `order = "fifo"`), a, b}, "a=10 b=0", ""},
		"by dominant resource": {[]string{queue("q"), a, app("job", "b", 20, 1, in("q"), `memory = "25GiB"`)}, "a=8 b=2", ""},
		"priority":             {[]string{queue("q"), a, app("job", "b", 7, 1, in("q"), "priority = 1")}, "a=3 b=7", ""},
		"fleets before jobs":   {[]string{queue("q"), a, app("fleet", "b", 7, 1, in("q"))}, "a=3 b=7", ""},
		"max":                  {[]string{queue("q", `max = "45%"`), a, b}, "a=2 b=2", "queue q uses 4 of its max of 4.5"},
		"max of memory":        {[]string{queue("q", `max = { memory = "1%" }`), b}, "b=2", "each needs 256 MiB of memory; queue q uses 512 MiB of its max of 655 MiB"},
		"too large for a max":  {[]string{queue("q", `max = "5%"`), b}, "b=0", "it could never fit"},
		"max_running":          {[]string{queue("q", "max_running = 1"), app("job", "a", 2, 1, in("q")), b}, "a=2 b=0", "max_running = 1"},
		"idle room is halved":  {[]string{queue("q", guarantee(20)), queue("r"), a, app("job", "b", 20, 1, in("r"))}, "a=6 b=4", ""},
		"queue priority":       {[]string{queue("q", guarantee(20)), queue("r", "priority = 1"), a, app("job", "b", 20, 1, in("r"))}, "a=2 b=8", ""},
		"parallelism":          {[]string{app("job", "b", 20, 1, "parallelism = 3")}, "b=3", "17 of 20 waiting: its parallelism is 3"},
		"too large for a node": {[]string{app("job", "b", 1, 11)}, "b=0", "no node could ever take it, even when empty: 1 node with too little cpu (at most 10 cpu"},
		"no such node":         {[]string{app("job", "b", 1, 1, `constraint "zone" {}`)}, "b=0", "1 node outside the constraint on zone"},
	} {
		t.Run(name, func(t *testing.T) {
			w := oneNode(t)
			w.apply(tc.file...)
			w.expect(tc.want)
			w.expectReason("b", tc.reason)
		})
	}
}

func TestUserMax(t *testing.T) {
	w := oneNode(t)
	for _, w.user = range []string{"ann", "bob"} {
		w.apply(queue("default", `user_max = "30%"`), app("job", w.user, 9, 1))
	}
	w.expect("ann=3 bob=3")
	w.expectReason("bob", `in queue default, user "bob" uses 3 of its user_max of 3`)
}
