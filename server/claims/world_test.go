package claims

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const seats = 3

// keeper stands for a container's keeper, with what is on its way there and back.
type keeper struct {
	server  *structs.GameServer
	answer  structs.Answer
	orders  []structs.Orders
	reports []*structs.GameStatus
	// selfClaimed is set while the game has reason to believe that it has claimed itself.
	selfClaimed bool
}

// world is a real state machine and allocator, on a clock of the test's, with no Raft between them.
type world struct {
	t         testing.TB
	fsm       *fsm.FSM
	allocator *Allocator
	now       time.Time
	serial    uint64
	keepers   map[string]*keeper
	ids       []string
}

func commit[In, Out any](w *world, command *fsm.Command[In, Out], in In) Out {
	w.t.Helper()
	data, err := command.Encode(w.fsm.State(), fsm.Header{Time: structs.TimeOf(w.now)}, &in)
	w.must(err)
	w.serial++
	out, err := command.Result(w.fsm.Apply(&raft.Log{Index: w.serial, Type: raft.LogCommand, Data: data}))
	w.must(err)
	return out
}

func (w *world) must(err error) {
	w.t.Helper()
	testutil.Must(w.t, err)
}

func nodeName(i int) string { return fmt.Sprint("n", i) }

func newWorld(t testing.TB, nodes int) *world {
	w := &world{t: t, fsm: fsm.New(), now: time.Unix(1e9, 0), keepers: map[string]*keeper{}}
	commit(w, fsm.Establish, structs.Cluster{ID: "test", Format: fsm.FormatVersion})
	for i := range nodes {
		commit(w, fsm.RecordMembers, []structs.Member{{Name: nodeName(i), Address: "127.0.0.1", Status: structs.MemberAlive}})
		commit(w, fsm.ApplyReport, wire.Report{Node: nodeName(i), Fingerprint: &structs.Fingerprint{
			Capacity: structs.Resources{CPU: 1000 * structs.Core, Memory: 1 << 42}, PortRange: structs.PortRange{First: 1, Last: 2},
		}})
	}
	arena := wire.Submission{Specs: []structs.Spec{{Kind: structs.Fleet, Name: "arena", Template: structs.Template{
		Command: []string{"arena"}, SDK: structs.Agones, Counters: []structs.Counter{{Name: "seats", Capacity: seats}},
	}}}}
	w.must(arena.Normalize())
	commit(w, fsm.Submit, arena)
	w.elect()
	return w
}

// elect replaces the allocator, as a new leader does.
func (w *world) elect() {
	w.allocator = NewAllocator(w.fsm.State, func(string) bool { return true })
	w.fsm.Observe(w.allocator.Observe)
	w.allocator.LoadPool(w.now)
}

func (w *world) generation() int { return w.fsm.State().Application("arena").Generation }

// add starts a game server that is ready, with so many of its seats taken.
func (w *world) add(node int, taken int64) {
	id := fmt.Sprintf("arena-%05d", len(w.keepers))
	commit(w, fsm.ApplyRound, wire.Round{Placements: []wire.Placement{{Container: id, Application: "arena", Generation: w.generation(), Node: nodeName(node)}}})
	c := w.fsm.State().Container(id)
	k := &keeper{server: w.fsm.State().TemplateOf(c).GameServer(c.Identity, "")}
	w.keepers[id], w.ids = k, append(w.ids, id)
	w.change(k, func(g *structs.GameServer, now structs.Time) {
		g.Process.StartedAt, g.Counters["seats"] = now, structs.GameCounter{Count: taken, Capacity: seats}
		g.MarkReady(now)
	})
	w.report(k, k.server.Status(k.answer))
}

func (w *world) change(k *keeper, change func(*structs.GameServer, structs.Time)) {
	var err error
	k.server, err = k.server.Updated(structs.TimeOf(w.now), func(g *structs.GameServer, now structs.Time) error {
		change(g, now)
		return nil
	})
	w.must(err)
}

func (w *world) obey(k *keeper, orders structs.Orders) {
	w.change(k, func(g *structs.GameServer, now structs.Time) { k.answer = g.Obey(orders, k.answer, now) })
}

func (w *world) container(k *keeper) *structs.Container {
	return w.fsm.State().Container(k.server.Identity.ID)
}

func (w *world) report(k *keeper, play *structs.GameStatus) {
	item := wire.ContainerReport{ID: k.server.Identity.ID, Process: k.server.Process, Conditions: play.PlainConditions()}
	item.Process.GameStatus = play
	commit(w, fsm.ApplyReport, wire.Report{Node: k.server.Identity.Node, Sequence: w.serial, Containers: []wire.ContainerReport{item}})
}

// converse has a keeper get its latest orders and answer at once.
func (w *world) converse(k *keeper) {
	w.obey(k, w.container(k).Orders())
	k.reports = nil
	w.report(k, k.server.Status(k.answer))
}

func (w *world) ask(q wire.ClaimRequest) *Request {
	q.Fleet, q.Call = "arena", fmt.Sprint(w.serial, "-", len(w.allocator.arrivals))
	w.must(q.Normalize())
	r, err := w.allocator.Ask(w.t.Context(), &q, nil, w.now)
	w.must(err)
	return r
}

// settle runs rounds with keepers that answer at once, until no more are needed.
func (w *world) settle() {
	for round := w.allocator.Plan(w.now); len(round.Offers) > 0; round = w.allocator.Plan(w.now) {
		commit(w, fsm.ApplyClaims, *round)
		for _, offer := range round.Offers {
			w.converse(w.keepers[offer.Container])
		}
	}
}

func answered(r *Request) bool {
	server, err := r.Answer()
	return server != nil || err != nil
}
