package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// What the built-in masters can ask for is tested in package planner, against the state machine.

func cores(n int) structs.Resources {
	return structs.Resources{CPU: structs.MilliCPU(n) * structs.Core, Memory: structs.Bytes(n) * structs.MiB}
}

// newScheduler has nodes n0, n1 and so on, in racks of twenty, and queues a and b that are each guaranteed half.
func newScheduler(t testing.TB, nodes, size int) *Scheduler {
	serial := 0
	s := New(func(application string) string {
		serial++
		return fmt.Sprint(application, "-", serial)
	})
	for _, name := range []string{"a", "b"} {
		q := &structs.Queue{QueueSpec: structs.QueueSpec{Name: name, Guarantee: structs.Evenly(structs.Whole / 2)}}
		testutil.Must(t, q.Normalize())
		s.SetQueue(name, q)
	}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		s.SetWorker(name, &structs.Worker{Node: name, Fingerprint: structs.Fingerprint{Capacity: cores(size), Meta: map[string]string{"rack": fmt.Sprint(i / 20)}}})
	}
	return s
}

func wanting(count, size int) structs.Ask {
	return structs.Ask{Count: count, Need: structs.Need{Resources: cores(size)}}
}

func (s *Scheduler) want(name, queue string, asks ...structs.Ask) {
	s.SetApplication(name, &structs.Application{Name: name, Queue: queue}, Demand{Asks: asks})
}

func (s *Scheduler) pass(now structs.Time) (round wire.Round, wakeAt structs.Time) {
	wakeAt = s.Schedule(now, &round)
	return round, wakeAt
}

func TestAsksAreServedByPriorityOnTheNodesThatTheyPrefer(t *testing.T) {
	s := newScheduler(t, 21, 1)
	late, early := wanting(1, 1), wanting(3, 1)
	late.ID, late.Priority, early.ID, early.Priority = 1, 9, 2, 1
	early.Prefer = []structs.Constraint{{Key: structs.NodeKey, In: []string{"n7"}}, {Key: "rack", In: []string{"1"}}}
	early.Need.Constraints = []structs.Constraint{{Key: structs.NodeKey, NotIn: []string{"n0"}}}
	s.want("app", "a", late, early)
	round, _ := s.pass(1)
	got := structs.Each(round.Placements, func(p wire.Placement) string { return fmt.Sprint(p.Ask, ":", p.Node) })
	if want := []string{"2:n7", "2:n20", "2:n1", "1:n0"}; !slices.Equal(got, want) {
		t.Errorf("placed %v, want %v", got, want)
	}
}

func TestMastersHaveABoundedShare(t *testing.T) {
	for size, want := range map[int]int{1: 2, 3: 1} {
		s, master := newScheduler(t, 1, 20), wanting(1, size)
		master.Master = true
		for i := range 3 {
			s.want(fmt.Sprint("app", i), "a", master)
		}
		if round, _ := s.pass(1); len(round.Placements) != want || !strings.Contains(round.Reasons[0].Waiting, "master_share") {
			t.Errorf("masters of %d cores: %+v", size, round)
		}
	}
}

func TestVictimIsWarnedFirstAndAMasterGoesLast(t *testing.T) {
	s := newScheduler(t, 0, 0)
	s.SetWorker("n0", &structs.Worker{Node: "n0", Fingerprint: structs.Fingerprint{Capacity: cores(2)}, Used: cores(2)})
	set := func(id string, notice *structs.Notice) {
		s.SetContainer(id, &structs.Container{
			Identity: structs.Identity{ID: id, Application: "old", Node: "n0", Lease: structs.Lease{Resources: cores(1)}},
			Queue:    "a", Master: id == "master", Notice: notice,
		}, nil, 15, false)
	}
	set("master", nil)
	set("worker", nil)
	s.want("new", "b", wanting(2, 1))
	step := func(now structs.Time, want ...wire.Preemption) {
		t.Helper()
		if round, _ := s.pass(now); !slices.Equal(round.Preemptions, want) {
			t.Errorf("at %d: %v, want %v", now, round.Preemptions, want)
		}
	}
	step(100, wire.Preemption{Container: "worker", For: "b", Step: wire.StepWarn})
	set("worker", &structs.Notice{For: "b", At: 100})
	step(114)
	step(115, wire.Preemption{Container: "worker", For: "b", Step: wire.StepTake})
}

func TestPassStopsAtItsLimitAndLeavesSharedRecordsAlone(t *testing.T) {
	s := newScheduler(t, 1, 5000)
	worker := s.nodes["n0"].worker
	s.want("app", "a", wanting(5000, 1))
	if round, wakeAt := s.pass(7); len(round.Placements) != wire.MaxPlacements || wakeAt != 7 || worker.Used != none.Resources {
		t.Errorf("placed %d, wakes at %d, and left the stored worker using %s", len(round.Placements), wakeAt, worker.Used)
	}
}

func TestNoNode(t *testing.T) {
	s := newScheduler(t, 0, 0)
	s.want("app", "a", wanting(3, 1))
	if round, _ := s.pass(1); !strings.HasPrefix(round.Reasons[0].Waiting, "3 of 3 waiting: each needs 1 cpu and 1 MiB; no node takes work") {
		t.Errorf("the reasons are %v", round.Reasons)
	}
}

// BenchmarkPlacement has one container end and another take a place, with twenty on each node.
func BenchmarkPlacement(b *testing.B) {
	const perNode = 20
	for _, rule := range []struct {
		name   string
		size   int
		change func(*structs.Ask)
	}{
		{"roomy", 2 * perNode, func(*structs.Ask) {}},
		{"full", perNode, func(*structs.Ask) {}},
		{"packed", 2 * perNode, func(a *structs.Ask) { a.Pack = true }},
		{"spread-over-racks", 2 * perNode, func(a *structs.Ask) { a.Spread = "rack" }},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", rule.name, nodes), func(b *testing.B) {
				s, ask := newScheduler(b, nodes, rule.size), wanting(nodes*perNode, 1)
				rule.change(&ask)
				s.want("app", "a", ask)
				var running []wire.Placement
				for len(running) < ask.Count {
					round, _ := s.pass(1)
					running = append(running, round.Placements...)
				}
				ask.Count = 1
				for i := 0; b.Loop(); i = (i + 7919) % len(running) {
					ended := s.allocs[running[i].Container]
					worker := new(*ended.node.worker)
					worker.Free(*ended.lease)
					s.SetWorker(worker.Node, worker)
					s.SetContainer(ended.id, nil, nil, 0, false)
					s.want("app", "a", ask)
					round, _ := s.pass(1)
					running[i] = round.Placements[0]
				}
			})
		}
	}
}
