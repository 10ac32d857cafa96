package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/server/job"
	"github.com/muster-cluster/muster/server/scheduler"
	"github.com/muster-cluster/muster/structs"
)

var nodes = []string{"n1", "n2", "n3"}

// world joins the masters, the scheduler and the state machine to nodes that obey at random times.
type world struct {
	*rand.Rand
	t         *testing.T
	fsm       *fsm.FSM
	scheduler *scheduler.Scheduler
	index     uint64
	now       structs.Time
	// finished counts the successful runs of each of the job's indexes.
	finished map[int]int
}

func commit[In, Out any](w *world, command *fsm.Command[In, Out], in In) Out {
	w.t.Helper()
	data, err := command.Encode(w.fsm.State(), fsm.Header{Time: w.now}, &in)
	if err != nil {
		w.t.Fatal(err)
	}
	w.index++
	out, err := command.Result(w.fsm.Apply(&raft.Log{Index: w.index, Data: data}))
	if err != nil {
		w.t.Fatal(err)
	}
	return out
}

func (w *world) submit(kind structs.Kind, name, command string, count int) {
	spec := structs.Spec{Kind: kind, Name: name, Count: &count, Template: structs.Template{Command: []string{command}, Ports: []structs.Port{{Name: "main"}}}}
	if err := spec.Normalize(); err != nil {
		w.t.Fatal(err)
	}
	commit(w, fsm.Submit, structs.Submission{Specs: []structs.Spec{spec}})
}

// plan commits one round, and reports whether there was anything to do.
func (w *world) plan() bool {
	state, round := w.fsm.State(), structs.Round{}
	for _, node := range nodes {
		w.scheduler.SetWorker(node, state.Worker(node))
	}
	for _, app := range state.Applications() {
		master := fleet.Plan
		if app.Kind == structs.Job {
			master = job.Plan
		}
		plan := master(app, state.LiveContainers(app.Name), w.now)
		plan.Ask.Need = state.Template(app.Name, app.Revision).Need()
		w.scheduler.SetAsk(app, plan.Ask, plan.Waiting)
		round.Removals = append(round.Removals, plan.Removals...)
	}
	round.Placements, round.Reasons = w.scheduler.Schedule(structs.MaxRoundItems)
	if refused := commit(w, fsm.ApplyRound, round); refused > 0 {
		w.t.Fatalf("%d items were refused of a round planned on the latest state: %+v", refused, round)
	}
	return !round.Empty()
}

// report has a node start and end some of its containers. With faults, some crash.
func (w *world) report(node string, faults bool) {
	r := structs.Report{Node: node, Sequence: w.index, Offer: &structs.Offer{
		Capacity: structs.Resources{CPU: 5 * structs.DefaultCPU, Memory: structs.MaxMemory}, PortRange: structs.PortRange{First: 9000, Last: 9005},
	}}
	for _, c := range w.fsm.State().ContainersOn(node) {
		item := structs.ContainerReport{ID: c.ID, Process: structs.Process{StartedAt: 1}}
		switch {
		case c.Ended():
			continue
		case w.IntN(2) == 0:
		case c.Stop != nil, faults && w.IntN(10) == 0:
			item.Process.Exit = &structs.Exit{Code: structs.ExitUnknown}
			if c.Application == "web" {
				item.Process.Exit.Code = 1
			}
		case c.Application == "bake":
			item.Process.Exit = &structs.Exit{}
			w.finished[c.Index]++
		}
		r.Containers = append(r.Containers, item)
	}
	commit(w, fsm.ApplyReport, r)
}

func (w *world) web() *structs.ApplicationStatus {
	return w.fsm.State().Status(&structs.Named{Name: "web"})
}

// settle runs without faults until nothing is left to do, calling check at each step.
func (w *world) settle(check func()) {
	for range 1000 {
		w.now = w.now.Add(structs.Second)
		w.report(nodes[w.IntN(len(nodes))], false)
		busy := w.plan()
		check()
		web := w.web()
		if !busy && web.State == structs.StateReady && web.Live == web.Count && len(w.fsm.State().LiveContainers("bake")) == 0 {
			return
		}
	}
	w.t.Fatalf("the cluster does not settle: %+v", w.fsm.State().Statuses())
}

func TestSimulation(t *testing.T) {
	seed, err := strconv.ParseUint(os.Getenv("MUSTER_TEST_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	t.Logf("MUSTER_TEST_SEED=%d", seed)
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, fsm: fsm.New(), now: 1, finished: map[int]int{}}
	w.scheduler = scheduler.New(func(app string) string { return fmt.Sprintf("%s-%x", app, w.Uint64()) })
	commit(w, fsm.Establish, structs.Cluster{Format: fsm.FormatVersion})
	for _, node := range nodes {
		commit(w, fsm.RecordMembers, []structs.Member{{Name: node, Status: structs.MemberAlive}})
	}
	const indexes, count = 200, 8
	w.submit(structs.Job, "bake", "bake", indexes)
	for range 200 {
		w.now += structs.Time(w.Int64N(int64(20 * structs.Second)))
		switch node := nodes[w.IntN(len(nodes))]; w.IntN(8) {
		case 0:
			w.submit(structs.Fleet, "web", fmt.Sprint("v", w.IntN(2)), w.IntN(20))
		case 1:
			commit(w, fsm.Silence, structs.Named{Name: node})
		default:
			w.report(node, true)
		}
		w.plan()
	}

	w.submit(structs.Fleet, "web", "stable", count)
	w.settle(func() {})
	for index := range indexes {
		if w.finished[index] != 1 {
			t.Errorf("index %d of the job finished %d times", index, w.finished[index])
		}
	}
	if bake := w.fsm.State().Status(&structs.Named{Name: "bake"}); bake.State != structs.StateSucceeded || bake.Waiting+w.web().Waiting != "" {
		t.Errorf("the job is %s; they wait for %q and %q", bake.State, bake.Waiting, w.web().Waiting)
	}

	w.submit(structs.Fleet, "web", "next", count)
	w.settle(func() {
		web, serving := w.web(), len(w.fsm.State().Instances(&structs.ServiceQuery{Service: "web", Passing: true}))
		if active := web.Live - web.Draining; serving < count-count/4 || active > count+count/4 {
			t.Fatalf("a rollout of %d has %d serving and %d active", count, serving, active)
		}
	})
}
