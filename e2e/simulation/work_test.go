package simulation

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	fleets = []string{"web", "arena", "lobby", "daemon", "db"}
	leaves = []string{structs.DefaultQueue, "a", "p.x", "p.y"}
)

// users is what people and matchmakers know.
type users struct {
	// specs holds what was last applied, or is to be.
	specs     []structs.Spec
	kinds     map[string]structs.Kind
	backup    *fsm.State
	claimants []*claimant
}

func newUsers() users { return users{kinds: map[string]structs.Kind{}} }

// order has a person give a command, which may well be refused. done is called if it is not.
func order[In, Out any](w *world, what string, command *fsm.Command[In, Out], in In, done func()) {
	write(w, command, &in, func(_ Out, err error) {
		if w.say("person", "%s%s", what, refusal(err)); err == nil && done != nil {
			done()
		}
	})
}

func percent(n int) structs.Share { return structs.Evenly(structs.Percent(100 * n)) }

// someQueues returns a tree whose shape is always the same.
func (w *world) someQueues() (queues []structs.QueueSpec) {
	for _, siblings := range [][]string{{"a", "p"}, {"p.x", "p.y"}} {
		left := 100
		for _, name := range siblings {
			guarantee := w.IntN(left + 1)
			left -= guarantee
			q := structs.QueueSpec{Name: name, Guarantee: percent(guarantee), Max: percent(pick(w, 100, 100, min(100, guarantee+20))), Priority: w.IntN(2)}
			if name != "p" {
				q.Order, q.ReclaimAfter = pick(w, structs.Fair, structs.FIFO), pick(w, 0, 0, 3*second)
			}
			if name != "p" && w.flaw != keepsFirstFormat && w.oneIn(4) {
				q.Pool = map[string]string{"zone": pick(w, "east", "east", "west")}
			}
			queues = append(queues, q)
		}
	}
	return queues
}

// someSpec returns a job, or a fleet of the sort that its name says.
func (w *world) someSpec(name string) structs.Spec {
	spec := structs.Spec{
		Kind: structs.Fleet, Name: name, Queue: pick(w, leaves...), Count: new(1 + w.IntN(4)),
		Options:  structs.Options{LostAfter: pick(w, 5*second, 40*second)},
		Template: structs.Template{Command: []string{"v1"}, Resources: structs.Resources{CPU: pick(w, structs.Core, structs.Core, 2*structs.Core)}},
	}
	t := &spec.Template
	if !slices.Contains(fleets, name) {
		spec.Kind, spec.Count, spec.Retries, spec.Parallelism = structs.Job, new(2+w.IntN(6)), w.IntN(2), pick(w, 0, 0, 2)
		return spec
	}
	t.Ports, t.ShutdownDelay = []structs.Port{{Name: "main", Static: pick(w, 0, 0, 0, 0, 80)}}, new(pick(w, 2*second, 8*second))
	spec.Update = structs.Update{
		Strategy: pick(w, structs.Rolling, structs.Canary, structs.Recreate, structs.InPlace), Deadline: new(pick(w, 20*second, structs.Minute)),
	}
	if spec.Update.Strategy == structs.InPlace && w.oneIn(2) {
		spec.Update.Canaries = "1"
	}
	switch name {
	case "arena":
		t.SDKGates, t.DeletableGates = []string{loadedGate}, []string{retiredGate}
	case "lobby":
		if t.SDK = structs.Agones; w.oneIn(2) {
			spec.Count, spec.Buffer = nil, &structs.Buffer{Ready: "2", Max: 5}
		}
	case "db":
		spec.Count = new(1 + w.IntN(2))
	case "daemon":
		spec.Count, spec.EveryNode = nil, true
	}
	if name == "web" || w.oneIn(3) {
		t.Checks = []structs.Check{{Name: checkGate}}
	}
	return spec
}

// dataPath is written by "db", which shares it with nobody, and by "bake", whose indexes share it.
const dataPath = "/data"

// addMounts comes after the specs' check, which allows a mount only with an image. These nodes cannot run one.
func (w *world) addMounts(specs []structs.Spec) {
	for i := range specs {
		if t := &specs[i].Template; specs[i].Name == "bake" || specs[i].Name == "db" && w.flaw == keepsFirstFormat {
			t.Mounts = []structs.Mount{{Target: dataPath, Source: dataPath}}
		} else if specs[i].Name == "db" {
			t.Mounts = []structs.Mount{{Target: dataPath, Source: dataPath, Shared: new(false)}}
		}
	}
}

func (w *world) submit(what string, queues []structs.QueueSpec, specs ...structs.Spec) {
	order(w, what, fsm.Submit, wire.Submission{Queues: queues, Specs: slices.Clone(specs)}, func() {
		for _, spec := range specs {
			w.revived(spec.Name)
		}
	})
}

func (w *world) revise() {
	spec := &w.specs[w.IntN(len(w.specs))]
	switch t := &spec.Template; w.IntN(6) {
	case 0:
		spec.Queue = pick(w, leaves...)
	case 1:
		t.Resources.CPU = 3*structs.Core - t.Resources.CPU
	case 2:
		t.Grace = new(w.upTo(10 * second)) // which restarts nothing
	default:
		t.Command = []string{pick(w, "v1", "v2", "v3", broken)}
	}
	w.submit(fmt.Sprintf("applies %s: %s, %s cpu, in %s", spec.Name, spec.Template.Command[0], spec.Template.Resources.CPU, spec.Queue), nil, *spec)
}

func (w *world) someApp() string { return pick(w, w.specs...).Name }

func (w *world) scale() {
	in := wire.Scaling{Name: w.someApp(), Count: w.IntN(7)}
	order(w, fmt.Sprintf("scales %s to %d", in.Name, in.Count), fsm.Scale, in, func() { w.revived(in.Name) })
}

func (w *world) steer() {
	in := wire.Steering{
		Name:  w.someApp(),
		Steer: pick(w, wire.SteerRestart, wire.SteerRollback, wire.SteerPromote, wire.SteerPause, wire.SteerResume),
	}
	order(w, fmt.Sprintf("orders %s to %s", in.Name, in.Steer), fsm.Steer, in, func() {
		if in.Steer == wire.SteerRestart {
			w.revived(in.Name)
		}
	})
}

func (w *world) stop() {
	in := wire.Stopping{Name: w.someApp(), Force: w.oneIn(3), Delete: w.oneIn(2), ByOperator: true}
	order(w, fmt.Sprintf("stops %+v", in), fsm.Stop, in, func() { w.forcedApps[in.Name] = w.forcedApps[in.Name] || in.Force })
}

func (w *world) drain() {
	in := wire.Draining{Node: pick(w, w.nodes...).name}
	what := "drains " + in.Node
	if w.oneIn(3) {
		in.Deadline = new(w.upTo(20 * second))
		what += " within " + in.Deadline.String()
	}
	asked := w.now
	w.drained[in.Node] = true
	order(w, what, fsm.DrainNode, in, func() {
		if delete(w.deadlines, in.Node); in.Deadline != nil {
			w.deadlines[in.Node] = asked.Add(*in.Deadline)
		}
	})
	if !w.oneIn(4) {
		w.after(w.upTo(40*second), func() {
			order(w, "cancels the drain of "+in.Node, fsm.DrainNode, wire.Draining{Node: in.Node, Cancel: true}, func() { delete(w.deadlines, in.Node) })
		})
	}
}

// claimant is a matchmaker that asks each leader in turn, with one key, until it has an answer.
type claimant struct {
	wire.ClaimRequest
	askedOf *leader
	request *claims.Request
}

func (w *world) claim() {
	for range 1 + w.IntN(3) {
		c := &claimant{ClaimRequest: wire.ClaimRequest{Key: w.name("key"), Wait: pick(w, 0, 3*second), TTL: pick(w, 0, 0, 10*second)}}
		c.Distributed = w.oneIn(2)
		w.must(c.Normalize())
		w.claimants = append(w.claimants, c)
		w.ask(c)
	}
}

func (w *world) ask(c *claimant) {
	l := w.leader
	if l == nil || c.askedOf == l || !slices.Contains(w.claimants, c) {
		return
	}
	request, err := l.allocator.Ask(context.Background(), &c.ClaimRequest, func(string) bool { return true }, w.now.Std())
	w.must(err)
	c.askedOf, c.request = l, request
	l.turn()
}

func (l *leader) answerClaimants() {
	l.claimants = slices.DeleteFunc(l.claimants, func(c *claimant) bool {
		if c.askedOf != l {
			return false
		}
		server, err := c.request.Answer()
		if server != nil {
			l.say(c.Key, "is given claim %s", server.Claim.ID)
			l.judgeClaim(c.Key, server)
			l.after(l.upTo(pick(l.world, 2*second, 60*second)), func() { l.release(server.Claim.ID) })
		}
		return server != nil || err != nil
	})
}

// tidyUp has a person release a claim that has come back with its container, if the cluster cannot know that
// nobody wants it: its record was gone or restored, or the caller was never told and has gone on to another.
func (w *world) tidyUp(before, c *structs.Container) {
	if c.Claim == nil || c.Claim.ID == "" || c.Claim.Offer != nil || before != nil && before.Charged() || !c.Charged() {
		return
	}
	untold, forgotten := len(c.Claim.Keys) == 0 && w.given[c.Claim.ID] == "", before == nil || w.reached["restore"] > 0
	if id := c.Claim.ID; untold || w.over[id] && forgotten {
		w.after(second, func() { w.release(id) })
	}
}

func (w *world) release(claimID string) {
	w.over[claimID] = true
	write(w, fsm.Release, &structs.Named{Name: claimID}, func(_ bool, err error) {
		if w.say("person", "releases %s%s", claimID, refusal(err)); err != nil {
			w.after(5*second, func() { w.release(claimID) })
		}
	})
}
