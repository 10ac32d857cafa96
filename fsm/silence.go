package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Silence notes that the leader has lost touch with a worker. Its containers keep their
// room, since they may well be running, and their entries if gossip shows it alive.
var Silence = newCommand(6, "mark a node silent", 1, func(tx *tx, node *structs.Named) (structs.None, error) {
	silence(tx, node.Name)
	return structs.None{}, nil
})

func silence(tx *tx, node string) {
	worker := workers.edit(tx, structs.Fold(node))
	if worker == nil || worker.SilentSince != 0 {
		return
	}
	member := tx.Member(node)
	worker.SilentSince = tx.now
	worker.Listed = tx.Format() >= structs.Format2 && member != nil && member.Status == structs.MemberAlive
	putWorker(tx, worker)
	// Its container is better off where it was than waiting for this node.
	abortMovesOf(tx, node, "it went silent", func(s *structs.VolumeSet) bool {
		return s.IsFrozen() && structs.Fold(s.Move.Node) == structs.Fold(node)
	})
	for _, c := range tx.liveOn(node) {
		c = new(*c)
		c.SilentSince = tx.now
		putContainer(tx, c)
	}
}

// listsSilent reports whether a container that is not heard of belongs in the catalog. One that its node
// has deferred to a later report, on coming back, stays as it was.
func (tx *tx) listsSilent(c *structs.Container, wasListed bool) bool {
	worker := tx.Worker(c.Node)
	return worker.Listed || worker.SilentSince == 0 && wasListed && tx.Format() >= structs.Format2
}

func delistOverdue(tx *tx, node string) bool {
	worker := tx.Worker(node)
	return worker != nil && tx.now >= worker.SilentSince.Add(structs.MaxOutage) && delist(tx, node)
}

// delist takes a silent node's containers out of the catalog, and reports whether they were in it.
func delist(tx *tx, node string) bool {
	worker := workers.edit(tx, structs.Fold(node))
	if worker == nil || !worker.Listed {
		return false
	}
	worker.Listed = false
	workers.put(tx, worker)
	for _, c := range tx.liveOn(node) {
		advertise(tx, c, tx.TemplateOf(c))
	}
	return true
}

// returns judges the containers that were replaced while their node was silent, as one report brings them back.
type returns struct {
	// byIndex holds the IDs of the live containers of the applications met so far.
	byIndex map[string]map[int][]string
}

// reinstate lifts a provisional drain unless the container's replacement has overtaken it, and removes that instead.
func (r *returns) reinstate(tx *tx, c *structs.Container, now structs.Process) {
	app := applications.edit(tx, c.Application)
	succeeded := now.Exit != nil && now.Exit.Code == 0
	if app == nil || !app.Unfinished() || app.Attempt != c.Attempt || now.StartedAt == 0 || now.Orphaned ||
		now.Exit != nil && (app.Kind != structs.Job || !succeeded) {
		return
	}
	twin := r.twinOf(tx, app, c)
	switch {
	case app.Kind == structs.Fleet && twin != nil && (twin.Ready() || twin.Held()):
		return
	case app.Kind == structs.Fleet && twin != nil && twin.Revision != c.Revision:
		twin = nil // it is the rollout's to judge
	case app.Kind == structs.Job && twin != nil && twin.CreateIndex < c.CreateIndex && !succeeded:
		return
	case app.Kind == structs.Job && twin == nil && !cancelRerun(app, c.Index):
		return // another run has settled the index
	}
	c.Drain = nil
	note(tx, app, "%s", describe(c, "its node is back, and it is kept"))
	applications.put(tx, app)
	if twin != nil {
		// It passes its place to c, so a job has nothing to account for.
		twin.Drain = &structs.Drain{Reason: "the container that it replaced is back", Provisional: twin.SilentSince != 0}
		putContainer(tx, twin)
	}
}

// twinOf returns the active container that has c's place, to change and put, or nil.
func (r *returns) twinOf(tx *tx, app *structs.Application, c *structs.Container) *structs.Container {
	if app.EveryNode { // its index may be another node's by now
		for _, other := range tx.liveOn(c.Node) {
			if other.Application == app.Name && other.Active() {
				return new(*other)
			}
		}
		return nil
	}
	if r.byIndex == nil {
		r.byIndex = map[string]map[int][]string{}
	}
	if r.byIndex[c.Application] == nil {
		ids := map[int][]string{}
		for _, other := range tx.LiveContainers(c.Application) {
			ids[other.Index] = append(ids[other.Index], other.ID)
		}
		r.byIndex[c.Application] = ids
	}
	for _, id := range r.byIndex[c.Application][c.Index] {
		if other := containers.edit(tx, id); other != nil && other.Active() && other.Attempt == c.Attempt {
			return other
		}
	}
	return nil
}

// cancelRerun reports whether the index was waiting to run again.
func cancelRerun(job *structs.Application, index int) bool {
	again := job.Progress.Again
	i := slices.IndexFunc(again, func(r structs.Rerun) bool { return r.Index == index })
	if i >= 0 {
		job.Progress.Again = slices.Concat(again[:i], again[i+1:])
	}
	return i >= 0
}
