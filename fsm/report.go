package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// ApplyReport records what a node has observed. Its items are taken one by one,
// and those that no longer apply are passed over.
var ApplyReport = newCommand(7, "report containers", 1, func(tx *tx, r *wire.Report) (*wire.OtherRun, error) {
	if w := tx.Worker(r.Node); w != nil && r.Fingerprint != nil && w.Run != r.Run && w.Run != r.Follows {
		return &wire.OtherRun{Run: w.Run, Silent: w.SilentSince != 0}, nil
	}
	if err := acceptReport(tx, r); err != nil {
		return nil, err
	}
	reported := make(map[string]bool, len(r.Containers))
	var (
		ended []*structs.Container
		back  returns
	)
	for _, item := range r.Containers {
		reported[item.ID] = true
		if err := tx.expandEdit(&item); err != nil {
			return nil, err
		}
		if c := observe(tx, r.Node, item, &back); c != nil && c.Ended() {
			ended = append(ended, c)
		}
	}
	if r.Fingerprint != nil {
		settleNode(tx, r, reported)
	}
	// This comes last, since the report may also bring back containers that take room.
	for _, c := range ended {
		replaceInPlace(tx, c)
	}
	return nil, nil
})

func acceptReport(tx *tx, r *wire.Report) error {
	worker := workers.edit(tx, structs.Fold(r.Node))
	switch full := r.Fingerprint != nil; {
	case tx.Member(r.Node) == nil:
		return structs.Errorf(structs.Conflict, "node %q is not yet a member of the cluster", r.Node)
	case !full && (worker == nil || worker.Run != r.Run || worker.SilentSince != 0):
		return structs.Errorf(structs.Conflict, "node %q must first send a full report", r.Node)
	case worker != nil && worker.Run == r.Run && r.Sequence <= worker.Sequence:
		return structs.Errorf(structs.Conflict, "report %d of node %q arrived after report %d", r.Sequence, r.Node, worker.Sequence)
	case full:
		if worker == nil {
			worker = &structs.Worker{Node: r.Node}
		}
		worker.Fingerprint, worker.Run, worker.SilentSince, worker.Listed = *r.Fingerprint, r.Run, 0, false
		followBar(tx, worker)
	}
	worker.Sequence = r.Sequence
	if putWorker(tx, worker); r.Fingerprint != nil {
		adoptSets(tx, worker, r.Volumes) // before anything can be placed there
		reviewVolumesOn(tx, r.Node)
	}
	return nil
}

// expandEdit fills in the game's data that the item leaves out.
func (s *State) expandEdit(item *wire.ContainerReport) error {
	c := s.Container(item.ID)
	if item.Edit == nil || item.Process.GameStatus == nil || c == nil || c.Ended() {
		return nil
	}
	base := c.Process.GameStatus
	if base == nil || base.Version != item.Edit.Base {
		return structs.Errorf(structs.Conflict, "the game in %s is not on record at version %d; its node must send a full report", c.ID, item.Edit.Base)
	}
	item.Process.GameStatus = new(*item.Process.GameStatus)
	item.Process.GameStatus.GameData = item.Edit.Apply(base.GameData)
	return nil
}

// observe returns the container, unless the item no longer applies.
func observe(tx *tx, node string, item wire.ContainerReport, back *returns) *structs.Container {
	c := containers.edit(tx, item.ID)
	switch {
	case c != nil && structs.Fold(c.Node) != structs.Fold(node):
		return nil
	case c == nil || c.GivenUp():
		if item.Identity == nil || item.Process.Exit != nil || item.Edit != nil {
			return nil
		}
		c = adopt(tx, node, item)
	case c.Ended():
		return nil
	}
	if c.MayReturn() && !item.Stopping {
		back.reinstate(tx, c, item.Process)
	}
	c.SilentSince = 0
	c.Conditions = structs.MergeConditions(c.Conditions, item.Conditions)
	if item.Process.StartedAt != 0 || !c.Started() {
		c.Process = item.Process
	}
	c.Inputs = cmp.Or(item.Inputs, c.Inputs)
	runs := item.Process.Exit == nil && !item.Process.IsCleaningUp()
	if app := tx.Application(c.Application); c.AwaitsRestart() && c.Active() && runs && app != nil && app.Kind == structs.Job {
		drain(tx, c, structs.Drain{Reason: c.RestartReason(), Restart: true}) // a fleet's master paces its own
		c = new(*c)
	}
	if item.Unfit != nil {
		d := item.Unfit.Drain()
		d.Force = d.Unhealthy && c.Held()
		drain(tx, c, d)
		c = new(*c)
	}
	switch exit := item.Process.Exit; {
	case exit != nil:
		end(tx, c, exit)
		unpinIfUnused(tx, c)
	case item.Process.Orphaned:
		drain(tx, c, structs.Drain{Reason: "its keeper died"})
	case item.Stopping && item.Process.GameStatus == nil: // a game says so itself, by finishing
		drain(tx, c, structs.Drain{Reason: "its node was already stopping it"})
	default:
		putContainer(tx, c)
	}
	return c
}

// adopt accounts for a running container that the cluster has no live record of.
// It belongs to no revision or attempt, and leaves by the usual path.
func adopt(tx *tx, node string, item wire.ContainerReport) *structs.Container {
	c := &structs.Container{Identity: *item.Identity, Drain: &structs.Drain{Reason: "the cluster did not know it"}}
	c.ID, c.Node, c.Revision, c.Attempt, c.Queue, c.RunOf = item.ID, node, 0, 0, structs.DefaultQueue, ""
	if app := tx.Application(c.Application); app != nil {
		c.Queue, c.User = app.Queue, app.ChargedUser()
	}
	if lost := tx.Container(item.ID); lost != nil {
		c.WasReady, c.Conditions = lost.WasReady, lost.Conditions        // it may be held, and its address is known
		if c.Claim = lost.LostClaim; lost.Application == c.Application { // or a node could name any
			c.PolicyIDs, c.InMesh, c.RunOf = lost.PolicyIDs, lost.InMesh, lost.RunOf
		}
		if tx.Format() >= structs.Format2 {
			c.AccountedUntil = lost.EndedAt
		}
	}
	if len(c.Writes) == 0 {
		c.Writes = tx.presumedWrites(c)
	}
	worker := workers.edit(tx, structs.Fold(node))
	worker.Take(c.Lease)
	workers.put(tx, worker)
	return c
}

// presumedWrites is for a container whose node names none, as it does for any that began before format 2.
func (s *State) presumedWrites(c *structs.Container) structs.Writes {
	if lost := s.Container(c.ID); lost != nil && len(lost.Writes) > 0 {
		return lost.Writes
	}
	if app := s.Application(c.Application); app != nil && app.Kind == structs.Fleet {
		return s.Need(app, app.Revision).Writes
	}
	return nil
}

// settleNode draws the conclusions that only a full report allows.
func settleNode(tx *tx, r *wire.Report, reported map[string]bool) {
	deferred := make(map[string]bool, len(r.Deferred))
	for _, id := range r.Deferred {
		deferred[id] = true
	}
	for _, c := range tx.liveOn(r.Node) {
		if c = new(*c); !deferred[c.ID] { // or it stays unknown until its turn
			c.SilentSince = 0
		}
		if tx.Format() >= structs.Format2 {
			c.Address = r.Fingerprint.Address // the machine may have moved
		}
		switch {
		case c.Started() && !reported[c.ID] && !deferred[c.ID]:
			lose(tx, c, "node "+r.Node+" no longer has it")
		case r.Fingerprint.Leaving:
			drain(tx, c, structs.Drain{Reason: "node " + r.Node + " is leaving"})
		case tx.isMisplaced(c):
			drain(tx, c, structs.Drain{Reason: "node " + r.Node + " no longer suits its fleet"})
		default:
			putContainer(tx, c)
		}
	}
}

// keptContainers is how many ended containers of an application keep their records and logs.
var keptContainers = map[structs.Kind]int{structs.Fleet: 32, structs.Job: 1000, structs.External: 1000}

// accountForEnd tells an application that one of its containers has ended.
func accountForEnd(tx *tx, c *structs.Container) {
	launches.remove(tx, launches.get(tx.State, c.ID))
	app := applications.edit(tx, c.Application)
	if app == nil {
		return
	}
	if app.External != nil {
		accountForGrant(tx, app, c)
	} else if c.Drain == nil && c.Attempt == app.Attempt {
		if app.Kind == structs.Job {
			accountForRun(tx, app, c)
			applications.put(tx, app)
		} else {
			accountForDeath(tx, app, c)
		}
	}
	ended := containersByApplication.list(tx.State, under(app.Name, endedPart))
	surplus := max(0, len(ended)-keptContainers[app.Kind])
	if surplus > 0 && app.Kind == structs.Job && tx.Format() >= structs.Format2 {
		// Somebody may be reading the output of the one that has just ended, and will want that of this run's failures.
		wanted := func(old *structs.Container) bool {
			return old.Attempt == app.Attempt && old.Outcome == structs.PhaseFailed
		}
		slices.SortStableFunc(ended, func(a, b *structs.Container) int {
			return cmp.Or(structs.FalseFirst(a.ID == c.ID, b.ID == c.ID), structs.FalseFirst(wanted(a), wanted(b)))
		})
	}
	for _, old := range ended[:surplus] {
		if !isUntold(app, old) {
			containers.remove(tx, old)
		}
	}
	finishDeleting(tx, app.Name)
}

func describeEnd(c *structs.Container) string { return describe(c, c.Process.Exit.String()) }

func describe(c *structs.Container, what string) string {
	return fmt.Sprintf("%s (index %d, node %s): %s", c.ID, c.Index, c.Node, what)
}

// accountForDeath stores the fleet.
func accountForDeath(tx *tx, fleet *structs.Application, c *structs.Container) {
	countCrash(tx, fleet, c)
	if c.Revision == fleet.Revision && c.Outcome == structs.PhaseFailed && !fleet.Stopped && countOnProbation(tx, fleet, c) {
		failProbation(tx, fleet)
	} else {
		applications.put(tx, fleet)
	}
}

func countCrash(tx *tx, fleet *structs.Application, c *structs.Container) {
	note(tx, fleet, "%s", describeEnd(c))
	stable := tx.now.Sub(c.CreatedAt) >= structs.StableAfter
	switch {
	case c.Outcome == structs.PhaseLost:
		return
	case c.Revision == fleet.Revision:
		if fleet.LastFailed = c.ID; fleet.Kind == structs.Fleet && tx.Format() >= structs.Format2 {
			fleet.Restarts++
		}
	case c.Revision != fleet.Fallback() || stable: // the fallback is started again too, so its crashes must slow that
		return
	}
	fleet.LastFailure = describeEnd(c)
	switch crashes := &fleet.Crashes; {
	case stable:
		*crashes = structs.Crashes{}
	case c.CreatedAt >= crashes.Last:
		*crashes = structs.Crashes{InARow: crashes.InARow + 1, Last: tx.now}
	}
}

// forgiveCrashes clears the count once the last replacements have proved stable.
func forgiveCrashes(tx *tx, fleet *structs.Application) {
	if tx.now.Sub(fleet.Crashes.Last) > structs.MaxBackoff+structs.StableAfter {
		fleet.Crashes = structs.Crashes{}
	}
}
