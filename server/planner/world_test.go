package planner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
	"github.com/muster-cluster/muster/structs/workload"
)

// world joins a planner and the state machine to nodes that do as the test says.
type world struct {
	*rand.Rand
	t       testing.TB
	fsm     *fsm.FSM
	planner *Planner
	index   uint64
	now     structs.Time
	wakeAt  structs.Time
	offers  map[string]structs.Fingerprint
	nodes   []string
	// user submits, and preempted counts the containers that were taken.
	user      string
	preempted int
}

func newWorld(t testing.TB, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, fsm: fsm.New(), now: structs.Time(structs.Hour), offers: map[string]structs.Fingerprint{}}
	commit(w, fsm.Establish, structs.Cluster{Format: fsm.FormatVersion})
	w.failOver()
	return w
}

// failOver replaces the planner with one that knows only the state.
func (w *world) failOver() {
	w.planner = New(func(app string) string { return fmt.Sprintf("%s-%x", app, w.Uint64()) })
	w.fsm.Observe(func(changes []fsm.Change) { w.planner.Observe(w.fsm.State(), changes) })
	w.planner.Start(w.fsm.State)
}

func try[In, Out any](w *world, command *fsm.Command[In, Out], in In) (Out, error) {
	data, err := command.Encode(w.fsm.State(), fsm.Header{Time: w.now}, &in)
	testutil.Must(w.t, err)
	w.index++
	return command.Result(w.fsm.Apply(&raft.Log{Index: w.index, Data: data}))
}

func commit[In, Out any](w *world, command *fsm.Command[In, Out], in In) Out {
	w.t.Helper()
	out, err := try(w, command, in)
	testutil.Must(w.t, err)
	return out
}

// apply submits a workload file. A fleet named arena is held once it runs.
func (w *world) apply(blocks ...string) {
	w.t.Helper()
	file, err := workload.Parse("test.hcl", []byte(strings.Join(blocks, "\n")))
	testutil.Must(w.t, err)
	for i := range file.Specs {
		if spec := &file.Specs[i]; spec.Name == "arena" {
			spec.Template.DeletableGates = []string{"retired"}
		}
	}
	commit(w, fsm.Submit, wire.Submission{Queues: file.Queues, Specs: file.Specs, User: w.user})
}

func (w *world) addNode(cores int, changes ...func(*structs.Fingerprint)) {
	name := fmt.Sprint("n", len(w.nodes))
	offer := structs.Fingerprint{
		Capacity: structs.Resources{CPU: structs.MilliCPU(cores) * structs.Core, Memory: 64 << 30}, PortRange: structs.PortRange{First: 9000, Last: 9099},
		Features: structs.Features,
	}
	for _, change := range changes {
		change(&offer)
	}
	w.nodes, w.offers[name] = append(w.nodes, name), offer
	commit(w, fsm.RecordMembers, []structs.Member{{Name: name, Status: structs.MemberAlive}})
	w.report(name, obey)
}

// obey is the fate of containers that run until they are told to stop.
func obey(c *structs.Container) *structs.Exit {
	if c.Stop != nil {
		return &structs.Exit{Code: 143}
	}
	return nil
}

// report has a node start its containers, and end those that fate says.
func (w *world) report(node string, fate func(*structs.Container) *structs.Exit) {
	r := wire.Report{Node: node, Sequence: w.index, Fingerprint: new(w.offers[node])}
	for _, c := range w.fsm.State().ContainersOn(node) {
		if !c.Ended() {
			r.Containers = append(r.Containers, wire.ContainerReport{ID: c.ID, Process: structs.Process{StartedAt: 1, Exit: fate(c)}})
		}
	}
	commit(w, fsm.ApplyReport, r)
}

// finish has one of an application's containers succeed.
func (w *world) finish(app string) { w.end(app, 0) }

func (w *world) end(app string, code int) {
	done := w.live(app)[0]
	w.report(done.Node, func(c *structs.Container) *structs.Exit {
		if c.ID == done.ID {
			return &structs.Exit{Code: code}
		}
		return nil
	})
}

// plan commits one round, and reports whether there was anything to do.
func (w *world) plan() bool {
	w.t.Helper()
	var round *wire.Round
	if round, w.wakeAt = w.planner.Plan(w.now); round.Empty() {
		return w.wakeAt == w.now
	}
	if refused := commit(w, fsm.ApplyRound, *round); refused > 0 {
		w.t.Fatalf("%d items were refused of a round planned on the latest state: %+v", refused, round)
	}
	for _, p := range round.Preemptions {
		if p.Step == wire.StepTake {
			w.preempted++
		}
	}
	return true
}

// settle has the nodes in touch obey until the planner has nothing to do for some seconds.
func (w *world) settle() {
	w.t.Helper()
	for range 500 {
		busy := w.plan()
		for _, worker := range w.fsm.State().Workers() {
			for _, c := range w.fsm.State().ContainersOn(worker.Node) {
				if c.Charged() && (!c.Started() || c.Stop != nil) {
					w.report(worker.Node, obey)
					busy = true
					break
				}
			}
		}
		if !busy && (w.wakeAt == 0 || w.wakeAt > w.now.Add(5*structs.Second)) {
			return
		} else if !busy {
			w.now = w.wakeAt
		}
	}
	w.t.Fatalf("the cluster does not come to rest:\n%s", w.describe())
}

func (w *world) describe() (text string) {
	state := w.fsm.State()
	for _, q := range state.QueueStatuses() {
		text += fmt.Sprintf("queue %+v: uses %s, bounds %v\n", q.QueueSpec, q.Used, q.Bounds)
	}
	for _, worker := range state.Workers() {
		text += fmt.Sprintf("%s: %s of %s, %v\n", worker.Node, worker.Used, worker.Capacity, worker.Meta)
	}
	for _, app := range state.Statuses() {
		text += fmt.Sprintf("%s %s in %s: %d of %d, %+v: %s\n", app.Kind, app.Name, app.Queue, app.Live, app.Count, app.Placing, app.Waiting)
	}
	return text
}

func (w *world) live(app string) []*structs.Container { return w.fsm.State().LiveContainers(app) }

func (w *world) status(app string) *view.ApplicationStatus {
	return w.fsm.State().Status(&structs.Named{Name: app})
}

// app is a block of a workload file.
func app(kind, name string, count, cores int, settings ...string) string {
	return fmt.Sprintf("%s %q {\ncommand = [\"x\"]\ncount = %d\ncpu = %d\n%s\n}", kind, name, count, cores, strings.Join(settings, "\n"))
}

func queue(name string, settings ...string) string {
	return fmt.Sprintf("queue %q {\n%s\n}", name, strings.Join(settings, "\n"))
}

func in(queue string) string { return fmt.Sprintf("queue = %q", queue) }

func guarantee(percent int) string { return fmt.Sprintf(`guarantee = "%d%%"`, percent) }

// expect settles, and compares the live containers of applications with a list such as "web=2 bake=0".
func (w *world) expect(want string) {
	w.t.Helper()
	w.settle()
	var got []string
	for pair := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(pair, "=")
		got = append(got, fmt.Sprintf("%s=%d", name, len(w.live(name))))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got %v, want %s:\n%s", got, want, w.describe())
	}
}

func (w *world) expectReason(app, part string) {
	w.t.Helper()
	if w.settle(); !strings.Contains(w.status(app).Waiting, part) {
		w.t.Fatalf("%s waits because\n%s\nwant\n%s", app, w.status(app).Waiting, part)
	}
}

func (w *world) expectPreempted(want int) {
	w.t.Helper()
	if w.preempted != want {
		w.t.Fatalf("%d were preempted, want %d:\n%s", w.preempted, want, w.describe())
	}
}
