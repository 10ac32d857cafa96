package fsm

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var workers = newTable("workers", func(w *structs.Worker) string { return structs.Fold(w.Node) },
	func(tx *tx, _ *structs.Worker) {
		tx.touch(AllWorkers)
		tx.touch(AllQueues)
	})

// Worker returns the named worker, or nil.
func (s *State) Worker(node string) *structs.Worker { return workers.get(s, structs.Fold(node)) }

// Workers returns the nodes that take work, by name.
func (s *State) Workers() []*structs.Worker { return workers.list(s, "") }

var (
	sharedCapacity = newTally(workers, func(w *structs.Worker) (string, structs.Resources) { return clusterKey, w.Shared() })
	sharedCounted  = newCounts(workers, func(w *structs.Worker) (string, map[string]int) { return "", w.SharedQuantity().Counted },
		func(a, b *structs.Worker) bool {
			return a.SilentSince == b.SilentSince && maps.Equal(a.Counted, b.Counted)
		})
)

// capacity returns the room that the queues share. At format 1 they share no counted resource.
func (s *State) capacity() structs.Quantity {
	all := structs.Quantity{Resources: sharedCapacity.get(s, clusterKey)}
	for name, n := range sharedCounted.scan(s, "") {
		if s.Format() >= structs.Format2 {
			all = all.Plus(structs.Quantity{Counted: map[string]int{name: int(n)}})
		}
	}
	return all
}

// putWorker stores a worker that may have come to suit other work than before.
func putWorker(tx *tx, w *structs.Worker) {
	recountEveryNode(tx, tx.Worker(w.Node), w)
	recountPools(tx, tx.Worker(w.Node), w)
	workers.put(tx, w)
}

// release frees a container's lease, which is its allocation.
func release(tx *tx, c *structs.Container) {
	worker := workers.edit(tx, structs.Fold(c.Node))
	worker.Free(c.Lease)
	workers.put(tx, worker)
}

func removeWorker(tx *tx, node string) {
	abortMovesOf(tx, node, "node "+node+" has left the cluster", func(*structs.VolumeSet) bool { return true })
	for _, c := range tx.liveOn(node) {
		lose(tx, new(*c), "node "+node+" is no longer in the cluster")
	}
	recountEveryNode(tx, tx.Worker(node), nil)
	recountPools(tx, tx.Worker(node), nil)
	workers.remove(tx, tx.Worker(node))
}

// everyNodeFleets holds the fleets whose count is, at all times, the number of workers that suit them.
var everyNodeFleets = applications.by(func(a *structs.Application) string {
	if a.EveryNode {
		return a.Name
	}
	return ""
})

func (s *State) suits(w *structs.Worker, app *structs.Application) bool {
	return w != nil && w.Drain == nil && s.couldSuit(w, app)
}

// couldSuit overlooks a drain, during which a fleet on every node is the last to go.
func (s *State) couldSuit(w *structs.Worker, app *structs.Application) bool {
	return w.SilentSince == 0 && w.Meets(s.WithPool(nil, app.Queue)) && w.AtBest().Unsuited(app.Need(s.Template(app.Name, app.Revision))) == structs.Fits
}

func (s *State) countSuited(app *structs.Application) (n int) {
	for w := range workers.scan(s, "") {
		if s.suits(w, app) {
			n++
		}
	}
	return n
}

// recountEveryNode follows the change of one worker. Either form may be nil.
func recountEveryNode(tx *tx, before, after *structs.Worker) {
	for _, fleet := range everyNodeFleets.list(tx.State, "") {
		if was, is := tx.suits(before, fleet), tx.suits(after, fleet); was != is {
			fleet = new(*fleet)
			if is {
				fleet.Count++
			} else {
				fleet.Count--
			}
			applications.put(tx, fleet)
		}
	}
}

// isMisplaced reports whether c is of a fleet on every node, and on a node that no longer suits it.
func (s *State) isMisplaced(c *structs.Container) bool {
	fleet := everyNodeFleets.get(s, c.Application)
	return fleet != nil && c.Revision == fleet.Revision && !s.couldSuit(s.Worker(c.Node), fleet)
}

// runsOn reports whether a node has an active container of the application.
func (s *State) runsOn(application, node string) bool {
	for c := range containersByNode.scan(s, underNode(node)) {
		if c.Application == application && c.Active() {
			return true
		}
	}
	return false
}

var drainingWorkers = workers.by(func(w *structs.Worker) string {
	if w.Drain != nil {
		return structs.Fold(w.Node)
	}
	return ""
})

// DrainNode begins a node's drain, changes its deadline, or cancels it. Each fleet's master moves its own containers.
var DrainNode = newCommand(56, "drain a node", 1, func(tx *tx, in *wire.Draining) (structs.None, error) {
	worker := workers.edit(tx, structs.Fold(in.Node))
	if worker == nil {
		return structs.None{}, tx.noSuchWorker(in.Node)
	} else if in.Cancel && tx.IsBarred(in.Node) {
		return structs.None{}, structs.Errorf(structs.Conflict, "node %q is barred from work, since `muster autoscale-nodes` has begun to destroy its machine; "+
			"once -remove has ended and you are sure that the machine will stay, run `muster drain -cancel -force %[1]s`", in.Node)
	}
	before, news := worker.Drain, "is no longer being drained"
	if worker.Drain = nil; !in.Cancel {
		worker.Drain, news = &structs.NodeDrain{Since: tx.now}, "is being drained"
		if before != nil {
			worker.Drain.Since = before.Since
		}
		if in.Deadline != nil {
			worker.Drain.Deadline = tx.now.Add(*in.Deadline)
		}
		if in.JobDeadline != nil {
			worker.Drain.JobDeadline = tx.now.Add(*in.JobDeadline)
		}
	}
	followBar(tx, worker)
	putWorker(tx, worker)
	if (before == nil) != in.Cancel {
		tellApplicationsOn(tx, worker.Node, news)
	}
	if in.Cancel {
		unmarkOn(tx, worker.Node)
	} else {
		endBackfill(tx, tx.liveOn(worker.Node))
	}
	return structs.None{}, nil
})

// tellApplicationsOn adds an event to each, which also has its master plan again.
func tellApplicationsOn(tx *tx, node, news string) {
	told := map[string]bool{}
	for _, c := range tx.liveOn(node) {
		if app := applications.edit(tx, c.Application); app != nil && !told[app.Name] {
			told[app.Name] = true
			note(tx, app, "node %s %s", node, news)
			applications.put(tx, app)
		}
	}
}

func (s *State) noSuchWorker(node string) error {
	var names []string
	for w := range workers.scan(s, "") {
		names = append(names, w.Node)
	}
	return structs.Errorf(structs.NotFound, "no node named %q takes work; `muster members` lists the nodes.%s", node, structs.DidYouMean(node, names))
}

// IsDraining reports whether a node is being drained.
func (s *State) IsDraining(node string) bool {
	return drainingWorkers.get(s, structs.Fold(node)) != nil
}

// IsReceiving reports whether a volume is being moved to a node. A drain of that node does not stop the move.
func (s *State) IsReceiving(node string) bool { return setsByTarget.first(s, underNode(node)) != nil }

// IsEmpty reports whether a node has no container and no data of any application, and is getting none.
func (s *State) IsEmpty(node string) bool {
	return len(s.liveOn(node))+len(s.VolumeSetsOn(node))+len(s.PinsOn(node)) == 0 && !s.IsReceiving(node) && len(s.volumesLeaving(node)) == 0
}

// DrainStatus says what a node's drain still waits for.
func (s *State) DrainStatus(node string) (view.DrainStatus, error) {
	worker := s.Worker(node)
	if worker == nil {
		return view.DrainStatus{}, s.noSuchWorker(node)
	}
	status, apps := view.DrainStatus{Node: worker.Node, Drain: worker.Drain}, map[string]*view.ApplicationStatus{}
	if worker.Drain == nil {
		return status, nil
	}
	status.Volumes = s.volumesLeaving(node)
	for _, c := range s.liveOn(node) {
		if apps[c.Application] == nil {
			apps[c.Application] = s.Status(&structs.Named{Name: c.Application})
		}
		status.Left = append(status.Left, view.StragglerOf(c, apps[c.Application]))
	}
	return status, nil
}

// ClearNode removes what no master moves off a node that is being drained.
var ClearNode = newCommand(57, "clear a draining node", 1, func(tx *tx, node *structs.Named) (structs.None, error) {
	worker := drainingWorkers.get(tx.State, structs.Fold(node.Name))
	if worker == nil {
		return structs.None{}, nil
	}
	due, overdue := tx.dueToGo(worker, tx.now)
	reason := structs.DrainedReason(worker.Node)
	if tx.Format() < structs.Format2 {
		reason = "node " + worker.Node + " is being drained" // as older servers store it
	}
	if tx.closesToVolumes(worker, tx.now) {
		closed := new(*worker)
		editShared(&closed.Drain, func(d *structs.NodeDrain) { d.Overdue = true })
		workers.put(tx, closed)
	}
	for _, c := range due {
		if overdue && c.SilentSince != 0 {
			lose(tx, new(*c), "node "+worker.Node+" was silent at the deadline of its drain")
		} else {
			drain(tx, new(*c), structs.Drain{Reason: reason, Force: overdue})
		}
	}
	return structs.None{}, nil
})

// dueToGo returns all that is left on a node whose deadline has passed. Until then it returns
// the jobs that are past theirs, or the containers of fleets on every node, once they have nothing else to serve.
func (s *State) dueToGo(w *structs.Worker, now structs.Time) (due []*structs.Container, overdue bool) {
	live := s.liveOn(w.Node)
	if w.Drain.Deadline != 0 && now >= w.Drain.Deadline {
		return slices.DeleteFunc(live, func(c *structs.Container) bool {
			return c.Stop != nil && c.Drain.Force && c.SilentSince == 0 && !s.outlasts(c, wire.ForcedGrace)
		}), true
	}
	if slices.ContainsFunc(live, func(c *structs.Container) bool { return everyNodeFleets.get(s, c.Application) == nil }) {
		return slices.DeleteFunc(live, func(c *structs.Container) bool {
			app := s.Application(c.Application)
			return w.Drain.JobDeadline == 0 || now < w.Drain.JobDeadline || !c.Active() || c.Held() || c.SilentSince != 0 || app == nil || app.Kind == structs.Fleet
		}), false
	}
	return slices.DeleteFunc(live, func(c *structs.Container) bool { return !c.Active() }), false
}

// closesToVolumes reports whether a node's deadline has just passed while it has volumes.
func (s *State) closesToVolumes(w *structs.Worker, now structs.Time) bool {
	return w.Drain.Deadline != 0 && now >= w.Drain.Deadline && !w.Drain.Overdue && setsByNode.first(s, underNode(w.Node)) != nil
}

// NodesToClear returns the nodes for which ClearNode has something to do, and the next deadline, or 0.
func (s *State) NodesToClear(now structs.Time) (nodes []string, next structs.Time) {
	var plan wire.Plan
	for w := range drainingWorkers.scan(s, "") {
		if due, _ := s.dueToGo(w, now); len(due) > 0 || s.closesToVolumes(w, now) {
			nodes = append(nodes, w.Node)
		}
		for _, deadline := range []structs.Time{w.Drain.Deadline, w.Drain.JobDeadline} {
			if deadline > now {
				plan.Wake(deadline)
			}
		}
	}
	return nodes, plan.WakeAt
}

func move(tx *tx, m wire.Move) bool {
	fleet := applications.edit(tx, m.Application)
	switch {
	case fleet == nil || fleet.Generation != m.Generation:
		return false
	case m.Resize != nil && fleet.Buffer != nil:
		if now := m.Resize.Schedule; now != fleet.InSchedule && now != "" {
			note(tx, fleet, "schedule %s has begun", now)
		} else if now != fleet.InSchedule {
			note(tx, fleet, "schedule %s is over", fleet.InSchedule)
		}
		fleet.Count, fleet.SurplusSince, fleet.InSchedule = m.Resize.Count, m.Resize.SurplusSince, m.Resize.Schedule
	case m.ReviewWait:
		if !reviewWait(tx, fleet) {
			return false
		}
	case m.Recover:
		if !noteRecovery(tx, fleet) {
			return false
		}
	case fleet.Rollout == nil:
		return false
	case m.Headway != nil:
		if m.Headway.AwaitsPromotion && !fleet.Rollout.AwaitsPromotion {
			note(tx, fleet, "the canaries of revision %d are ready", fleet.Revision)
		}
		fleet.Rollout = new(*fleet.Rollout)
		fleet.Rollout.RolloutProgress = *m.Headway
	case m.Finish:
		note(tx, fleet, "revision %d is rolled out", fleet.Revision)
		fleet.Rollout = nil
		timeProbation(tx, fleet)
	case m.Abandon && fleet.RollbackDue() != 0:
		abandon(tx, fleet)
		return true
	default:
		return false
	}
	applications.put(tx, fleet)
	return true
}
