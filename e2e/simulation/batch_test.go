package simulation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// addDevices gives a node a zone, and some GPUs.
func (n *node) addDevices(gpus int) {
	n.offer.Meta = map[string]string{"zone": pick(n.world, "east", "east", "west")}
	if gpus > 0 {
		n.offer.Counted, n.offer.Devices = map[string]int{structs.GPU: gpus}, structs.Devices{structs.GPU: []string{"a", "b", "c"}[:gpus]}
	}
}

// addBatchSettings makes a gang of "train", and gives some work a GPU or a zone.
func (w *world) addBatchSettings(spec *structs.Spec) {
	if w.flaw == keepsFirstFormat {
		return
	}
	if spec.Name == "train" {
		spec.Template.Gang, spec.Parallelism, spec.Count = true, 0, new(2+w.IntN(3))
	}
	if spec.Kind == structs.Job && w.oneIn(2) || spec.Name == "web" && w.oneIn(3) {
		spec.Counted = map[string]int{structs.GPU: 1}
	}
	if w.oneIn(5) {
		spec.Constraints = []structs.Constraint{{Key: "zone", In: []string{"east"}}}
	}
}

// judgeDevices goes by the processes that run.
func (n *node) judgeDevices(started *process) {
	granted := started.Identity.Devices[structs.GPU]
	if len(granted) > 0 {
		n.reached["device"]++
	}
	if n.flaw != keepsFirstFormat && len(granted) != started.Identity.Counted[structs.GPU] {
		n.fail("devices: %s asks for %v, and has %v", started.id, started.Identity.Counted, granted)
	}
	for _, p := range n.running() {
		if p != started && slices.ContainsFunc(p.Identity.Devices[structs.GPU], func(id string) bool { return slices.Contains(granted, id) }) {
			n.fail("devices: %s and %s both have %v of %s", p.id, started.id, granted, n.name)
		}
	}
}

// judgeBatch takes the containers that one command has placed. It has each index of a gang once, or none, and nothing outside its pool.
func (w *world) judgeBatch(state *fsm.State, placed []*structs.Container) {
	ranks := map[string][]int{}
	for _, c := range placed {
		if pool := state.Queue(c.Queue).Pool; pool != nil {
			if w.reached["pool"]++; state.Worker(c.Node).Meta["zone"] != pool["zone"] {
				w.fail("pools: %s of queue %s is placed on %s", c.ID, c.Queue, c.Node)
			}
		}
		if state.TemplateOf(c).Gang {
			ranks[c.Application] = append(ranks[c.Application], c.Index)
		}
	}
	for name, indexes := range ranks {
		slices.Sort(indexes)
		if count := state.Application(name).Count; len(indexes) != count || len(slices.Compact(indexes)) != count {
			w.fail("gangs: of the %d ranks of %s, %v are placed", count, name, indexes)
		}
		if w.reached["gang"]++; state.Application(name).Attempt > 1 {
			w.reached["gang again"]++
		}
	}
}

// judgeGangsWait sees that a gang which waits at rest has no room for all its ranks.
func (w *world) judgeGangsWait(state *fsm.State, gang view.ApplicationStatus, need structs.Need) {
	seats := 0
	for _, worker := range state.Workers() {
		for worker = new(*worker); worker.Refuses(need) == structs.Fits; seats++ {
			worker.Grant(need)
		}
	}
	if seats >= gang.Count {
		w.fail("starvation: %s has room for %d ranks, and waits as %q", gang.Name, seats, gang.Waiting)
	}
}

// patience is many times what the gangs of a crowd need, if each waits only for what ran before it and for its user's turn.
const patience = 30 * structs.Minute

// smallGangs is how many of those arrive around the large ones.
const smallGangs = 8

// crowd has two users keep a cluster full of small jobs, while gangs that need most of it arrive, through elections. All must have run in time.
func (w *world) crowd() {
	var seats, gpus int
	for _, n := range w.nodes {
		seats, gpus = seats+min(int(n.offer.Capacity.CPU/structs.Core), n.offer.PortRange.Size()), gpus+n.offer.Counted[structs.GPU]
	}
	add := func(name string, count int, change func(*structs.Spec)) {
		spec := structs.Spec{
			Kind: structs.Job, Name: name, Count: &count, Template: structs.Template{Command: []string{"v1"}, Resources: structs.Resources{CPU: structs.Core}},
		}
		change(&spec)
		w.specs, w.kinds[name] = append(w.specs, spec), structs.Job
		w.insist(wire.Submission{Specs: []structs.Spec{spec}, User: pick(w, "ann", "bob")})
	}
	add("stream", structs.MaxCount, func(*structs.Spec) {})
	add("brief", structs.MaxCount, func(s *structs.Spec) { s.TimeLimit = structs.Minute })
	add("too-large", seats+1, func(s *structs.Spec) { s.Template.Gang = true }) // which must keep nothing from the others
	awaited := []string{"gang0", "gang1", "gang2", "single"}
	for _, name := range awaited {
		w.after(w.upTo(structs.Minute), func() {
			add(name, seats-w.IntN(2), func(s *structs.Spec) {
				if s.Template.Gang = name != "single"; !s.Template.Gang {
					s.Count = new(1)
				} else if gpus > 0 && w.oneIn(2) {
					s.Count, s.Counted = &gpus, map[string]int{structs.GPU: 1}
				}
			})
		})
		w.after(w.upTo(2*structs.Minute), func() { w.depose(w.upTo(second)) })
	}
	for i := range smallGangs {
		name := fmt.Sprint("pair", i)
		w.after(w.upTo(3*structs.Minute), func() { add(name, min(2, seats), func(s *structs.Spec) { s.Template.Gang = true }) })
		awaited = append(awaited, name)
	}
	w.awaitCrowd(awaited)
}

// insist applies until a leader has taken it.
func (w *world) insist(in wire.Submission) {
	write(w, fsm.Submit, &in, func(_ []wire.Applied, err error) {
		if err != nil {
			w.after(second, func() { w.insist(in) })
		}
	})
}

func (w *world) awaitCrowd(awaited []string) {
	state := w.fsm.State()
	late := slices.IndexFunc(awaited, func(name string) bool { return cmp.Or(state.Application(name), &structs.Application{}).EndedAt == 0 })
	streams := slices.DeleteFunc([]string{"stream", "brief"}, func(name string) bool { return cmp.Or(state.Application(name), &structs.Application{}).Stopped })
	switch {
	case len(streams) == 0:
		w.reached["crowd"]++
		return
	case late >= 0 && w.now.Sub(dawn) > patience:
		w.fail("starvation: %s has not run in %s: %s", awaited[late], patience, state.Application(awaited[late]).Waiting)
	case late < 0:
		order(w, "stops "+streams[0], fsm.Stop, wire.Stopping{Name: streams[0]}, nil)
	}
	w.after(5*second, func() { w.awaitCrowd(awaited) })
}
