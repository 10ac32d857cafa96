package simulation

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// judgeRest is called once nothing more will happen. The leader must then know all that is so,
// and each application must have what it wants or say why not.
func (w *world) judgeRest() {
	state := w.fsm.State()
	for _, n := range w.nodes {
		n.judgeRest(state)
	}
	if len(w.claimants) > 0 {
		w.fail("rest: %s has no answer", w.claimants[0].Key)
	}
	for _, app := range state.Statuses() {
		switch {
		case app.Stopped && (app.Live > 0 || app.Deleting):
			w.fail("rest: %s was stopped, and is not gone", app.Name)
		case app.Stopped:
		case app.Kind == structs.Job:
			w.judgeJob(app)
		default:
			w.judgeFleet(app)
		}
		if app.Missing > 0 {
			w.judgeWait(state, app)
		}
	}
}

func (n *node) judgeRest(state *fsm.State) {
	if worker := state.Worker(n.name); worker == nil || worker.SilentSince != 0 {
		n.fail("rest: %s is not in touch", n.name)
	}
	for _, c := range state.ContainersOn(n.name) {
		if p := n.process(c.ID); !c.Ended() && (p == nil || p.Ended()) {
			n.fail("rest: %s is %s, and does not run", c.ID, c.Phase())
		}
	}
	for _, p := range n.running() {
		switch c := state.Container(p.id); {
		case c == nil || c.Ended():
			n.fail("rest: %s runs, and the leader does not know", p.id)
		case c.Drain != nil || p.Process.Orphaned:
			n.fail("rest: %s is to go, and still runs", p.id)
		case n.passing[p.id] != p.serves():
			n.fail("promise 5: %s serves: %t, and the catalog says otherwise", p.id, p.serves())
		case (c.Claim != nil) != (p.holder(noClaim) != ""):
			n.fail("rest: the leader has claim %+v for %s, which is held by %q", c.Claim, p.id, p.holder(noClaim))
		case state.IsDraining(n.name):
			n.judgeStraggler(state, c)
		}
	}
}

func (n *node) judgeStraggler(state *fsm.State, c *structs.Container) {
	app := state.Status(&structs.Named{Name: c.Application})
	if !app.EveryNode && app.Waiting == "" && !n.hasBroken(app.Name) {
		n.fail("rest: %s stays on %s, which is being drained, for no reason", c.ID, n.name)
	}
}

func (w *world) hasBroken(app string) bool {
	return slices.ContainsFunc(w.fsm.State().LiveContainers(app), func(c *structs.Container) bool { return !w.started[c.ID].serves() })
}

func (w *world) judgeJob(job view.ApplicationStatus) {
	if job.Unfinished() && job.Waiting == "" {
		w.fail("rest: %s has not ended, and does not say why", job.Name)
	}
	for index := range job.Count {
		if job.State == view.StateSucceeded && !w.finished[task{job.Name, index}] {
			w.fail("rest: %s has succeeded, and index %d never did", job.Name, index)
		}
	}
}

func (w *world) judgeFleet(fleet view.ApplicationStatus) {
	if w.reached["fleet "+string(fleet.State)]++; fleet.RolledBack != nil {
		w.reached["missed deadline"]++
	}
	leaving := slices.ContainsFunc(w.fsm.State().LiveContainers(fleet.Name), func(c *structs.Container) bool { return w.fsm.State().IsDraining(c.Node) })
	switch {
	case fleet.Waiting != "" || w.hasBroken(fleet.Name):
	case fleet.State != view.StateReady:
		w.fail("rest: %s is %s, with %d of %d ready, and does not say why", fleet.Name, fleet.State, fleet.Ready, fleet.Count)
	case fleet.Live != fleet.Count && !leaving:
		w.fail("rest: %s has %d containers, and a count of %d", fleet.Name, fleet.Live, fleet.Count)
	}
}

// needOfWaitingIndex narrows a need to what the first index that lacks a container may have.
func (w *world) needOfWaitingIndex(app view.ApplicationStatus, need structs.Need) structs.Need {
	state := w.fsm.State()
	for _, pin := range state.Pins(app.Name) {
		if !slices.ContainsFunc(state.LiveContainers(app.Name), func(c *structs.Container) bool { return c.Index == pin.Index }) {
			return state.NeedAt(&app.Application, need, pin.Index)
		}
	}
	need.Avoid = state.NodesToAvoid(need)
	return need
}

// judgeWait sees that an application which lacks room does not overlook any.
func (w *world) judgeWait(state *fsm.State, app view.ApplicationStatus) {
	if w.reached["wait for room"]++; app.Waiting == "" {
		w.fail("rest: %s lacks %d containers, and does not say why", app.Name, app.Missing)
	}
	if app.Fallback() != 0 || app.EveryNode || !strings.Contains(app.Waiting, "each needs") && !strings.Contains(app.Waiting, "its gang needs") {
		return
	}
	need := w.needOfWaitingIndex(app, state.Need(&app.Application, app.Revision))
	more := need.Quantity()
	if app.Gang {
		more = more.Times(app.Count)
	}
	for _, q := range state.QueueStatuses() {
		passesMax := !q.Used.Plus(more.Resources).Within(q.Bounds.Max) ||
			slices.ContainsFunc(q.Counted, func(c view.CountedShare) bool { return more.Counted[c.Name] > 0 && c.Used+more.Counted[c.Name] > c.Max })
		if (q.Name == app.Queue || q.Name == structs.ParentQueue(app.Queue)) && passesMax {
			return
		}
	}
	if app.Gang {
		w.judgeGangsWait(state, app, need)
		return
	}
	for _, worker := range state.Workers() {
		if worker.Refuses(need) == structs.Fits {
			w.fail("rest: %s fits on %s, and waits as %q", app.Name, worker.Node, app.Waiting)
		}
	}
}
