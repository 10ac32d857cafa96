package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
	"github.com/muster-cluster/muster/structs/workload"
)

func gpus(ids ...string) func(*structs.Fingerprint) {
	return func(o *structs.Fingerprint) {
		o.Counted, o.Devices = map[string]int{"gpu": len(ids)}, structs.Devices{"gpu": ids}
	}
}

const oneGPU = "resources = { gpu = 1 }"

func TestUsersShareEquallyWhateverTheirJobsAndPriorities(t *testing.T) {
	for setting, want := range map[string]int{"": 6, "max_priority = 1": 12, `order = "fifo"`: 12} {
		w := nodesOf(t, 1, 12)
		w.user = "ann"
		w.apply(queue("default", setting))
		for i := range 5 {
			w.apply(app("job", fmt.Sprint("a", i), 20, 1, fmt.Sprint("priority = ", 5+i/4)))
		}
		w.user = "bob"
		w.apply(app("job", "b", 20, 1))
		if w.expect(fmt.Sprintf("a4=%d b=%d", want, 12-want)); want == 6 {
			w.expectReason("b", `user "bob" has 50% of the room (0% lately), user "ann" has 50% of the room (0% lately)`)
			w.expectReason("a4", "its priority of 6 counts as 0 against other users")
		}
	}
}

func TestRecentUseCountsAndOutlastsTheLeader(t *testing.T) {
	for _, elects := range []bool{false, true} {
		w := nodesOf(t, 1, 12)
		w.user = "ann"
		w.apply(app("job", "old", 12, 1))
		w.expect("old=12")
		w.now = w.now.Add(8 * structs.Hour)
		if w.finishAll("old"); elects {
			w.failOver()
		}
		w.apply(app("job", "a", 20, 1))
		w.user = "bob"
		w.apply(app("job", "b", 20, 1))
		w.expect("a=3 b=9")
	}
}

func TestPriorityDoesNotShiftPreemptionToAnotherUser(t *testing.T) {
	w := nodesOf(t, 1, 12)
	for priority, user := range []string{"ann", "bob"} {
		w.user = user
		w.apply(queue("live", guarantee(50)), app("job", user, 20, 1, fmt.Sprint("priority = ", priority)))
	}
	w.expect("ann=6 bob=6")
	w.apply(app("fleet", "web", 6, 1, in("live")))
	w.expect("ann=3 bob=3 web=6")
}

func TestQueuesShareDevices(t *testing.T) {
	w := oneNode(t, gpus("a", "b", "c", "d"))
	w.apply(queue("x", guarantee(50), `max = "75%"`), queue("y", guarantee(50)), app("job", "x", 4, 1, in("x"), oneGPU))
	w.expectReason("x", "each needs 1 gpu; queue x uses 3 of its max of 3")
	w.apply(app("job", "plain", 2, 1, in("x")))
	w.expect("plain=2")
	w.apply(app("job", "y", 4, 1, in("y"), oneGPU))
	w.expect("x=2 y=2 plain=2")
	w.expectPreempted(1)
	var granted []string
	for _, c := range slices.Concat(w.live("x"), w.live("y")) {
		granted = append(granted, c.Devices["gpu"]...)
	}
	if slices.Sort(granted); strings.Join(granted, "") != "abcd" {
		t.Errorf("granted %v", granted)
	}
}

func twoZones(t *testing.T) *world {
	w := newWorld(t, 1)
	w.addNode(10, zone("eu"))
	w.addNode(30, zone("us"))
	return w
}

func TestAFleetOnEveryNodeFollowsItsQueuesPool(t *testing.T) {
	w := twoZones(t)
	w.apply(queue("eu", `pool = { zone = "eu" }`))
	for _, step := range []struct {
		queue, nodes string
		start, stop  int
	}{{"default", "n0 n1", 2, 0}, {"eu", "n0", 0, 1}, {"default", "n0 n1", 1, 0}} {
		fleet := fmt.Sprintf("fleet \"logs\" {\n command = [\"x\"]\n every_node = true\n %s\n}", in(step.queue))
		file, err := workload.Parse("test.hcl", []byte(fleet))
		testutil.Must(t, err)
		plan, err := w.fsm.State().Preview(&wire.Submission{Specs: file.Specs}, w.now)
		if testutil.Must(t, err); plan[0].Start != step.start || plan[0].Stop != step.stop {
			t.Errorf("the plan for %+v is %+v", step, plan[0])
		}
		w.apply(fleet)
		w.expectNodes("logs", step.nodes)
	}
	file, err := workload.Parse("test.hcl", []byte(queue("default", `pool = { zone = "eu" }`)))
	testutil.Must(t, err)
	plan, err := w.fsm.State().Preview(&wire.Submission{Queues: file.Queues}, w.now)
	if testutil.Must(t, err); plan[0].Stop != 1 {
		t.Errorf("the plan for a smaller pool is %+v", plan[0])
	}
}

func TestAPoolMeasuresAQueue(t *testing.T) {
	w := twoZones(t)
	w.apply(queue("eu", guarantee(60), `max = "80%"`, `pool = { zone = "eu" }`), queue("us", guarantee(60), `pool = { zone = "us" }`), app("job", "bake", 99, 1))
	w.expect("bake=40")
	w.apply(app("fleet", "web", 9, 1, in("eu")))
	w.expectNodes("web", "n0 n0 n0 n0 n0 n0")
	commit(w, fsm.Stop, wire.Stopping{Name: "bake"})
	w.expectReason("web", "queue eu uses 8 of its max of 8")
	w.addNode(10, zone("eu"))
	w.expect("web=9")

	for file, want := range map[string]string{
		queue("all", guarantee(50)):             "come to 110%",
		queue("us.x", `pool = { zone = "eu" }`): "would have no node",
	} {
		parsed, err := workload.Parse("test.hcl", []byte(file))
		testutil.Must(t, err)
		if _, err := try(w, fsm.Submit, wire.Submission{Queues: parsed.Queues}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAConstrainedAskPreemptsWhereItCanRun(t *testing.T) {
	const inEU = `constraint "zone" { in = ["eu"] }`
	for _, placing := range []string{`prefer "zone" { in = ["eu"] }`, inEU} {
		w := twoZones(t)
		w.apply(queue("games", guarantee(70)), queue("batch", guarantee(30)), app("job", "bake", 10, 1, in("batch"), placing))
		w.expect("bake=10")
		w.apply(app("fleet", "web", 9, 1, in("games"), inEU))
		w.expect("web=7")
		w.expectPreempted(7)
	}
}

func TestAnAskForAGPUPreemptsWhatFillsItsNodes(t *testing.T) {
	w := oneNode(t, gpus("a", "b"))
	w.apply(queue("ml", guarantee(50)), app("job", "bake", 10, 1))
	w.expect("bake=10")
	w.addNode(30)
	w.apply(app("job", "train", 1, 4, in("ml"), oneGPU))
	w.expect("train=1 bake=10")
	w.expectPreempted(4)
}
