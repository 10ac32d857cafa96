package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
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
