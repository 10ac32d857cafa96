package simulation

import (
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

type task struct {
	job   string
	index int
}

// witness keeps the facts that the promises are judged by.
type witness struct {
	// changes are those since the last judgement, which do not tell all if restored is set.
	changes  []fsm.Change
	restored bool
	// started holds every process that there has been, by ID.
	started  map[string]*process
	finished map[task]bool
	// given holds the key that got each claim, and over the claims that their callers or games have ended.
	given map[string]string
	over  map[string]bool
	// forcedApps and deadlines are what people have ordered, and forced holds the containers which that has reached.
	forcedApps, forced map[string]bool
	deadlines          map[string]structs.Time
	// drained and removed hold the nodes that a person has ever done that to.
	drained, removed map[string]bool
	// passing holds the containers that the catalog leads callers to, and left when it last ceased to.
	passing map[string]bool
	left    map[string]structs.Time
	// failedAt is when gossip last lost each node, and homes where each index of "db" has its data.
	failedAt map[string]structs.Time
	homes    map[int]string
}

func newWitness() witness {
	return witness{
		started: map[string]*process{}, finished: map[task]bool{}, given: map[string]string{}, over: map[string]bool{},
		forcedApps: map[string]bool{}, forced: map[string]bool{}, deadlines: map[string]structs.Time{},
		drained: map[string]bool{}, removed: map[string]bool{}, passing: map[string]bool{}, left: map[string]structs.Time{},
		failedAt: map[string]structs.Time{}, homes: map[int]string{},
	}
}

// revived ends a person's force once the application is to run again.
func (w *world) revived(name string) {
	if app := w.fsm.State().Application(name); app != nil && !app.Stopped {
		delete(w.forcedApps, name)
	}
}

func (n *node) judgeStart(started *process) {
	// A snapshot may ask again for what has long ended.
	if n.started[started.id] != nil && n.reached["restore"] == 0 {
		n.fail("promise 2: %s is started a second time", started.id)
	}
	n.started[started.id] = started
	n.judgeWriter(started)
	n.judgeDevices(started)
	room, ports := n.offer.Capacity, map[int]string{}
	for _, p := range n.running() {
		if room = room.Minus(p.Identity.Resources); room.CPU < 0 || room.Memory < 0 {
			n.fail("promise 2: with %s, %s runs more than its %s", started.id, n.name, n.offer.Capacity)
		}
		for _, port := range p.Identity.Ports {
			if other := ports[port.Number]; other != "" {
				n.fail("promise 2: %s and %s both have port %d of %s", other, p.id, port.Number, n.name)
			}
			ports[port.Number] = p.id
		}
	}
}

// noClaim is the ID of none, not even of one that a game has made itself.
const noClaim = "none"

// holder says what claim holds the process, other than the one named, or returns "".
func (p *process) holder(other string) string {
	if m := p.ownMatch; m != nil && (m.ID == "" || !p.over[m.ID]) && m.ID != other {
		return "a match of its own"
	}
	holder := ""
	for id := range p.given {
		if structs.ClaimedContainer(id) == p.id && !p.over[id] && id != other {
			holder = max(holder, "claim "+id)
		}
	}
	return holder
}

func (p *process) judgeSignal() {
	holder := p.holder(noClaim)
	if p.hasGate(retiredGate) && !p.done && p.wasReady && (!p.hasGate(checkGate) || p.game.WasReady) {
		holder = "its gate"
	}
	switch delay := p.shutdownDelay(); {
	case holder != "" && !p.forced[p.id]:
		p.fail("promise 3: %s is signalled while %s holds it", p.id, holder)
	case p.passing[p.id]:
		p.fail("promise 5: %s is signalled while it is in the catalog", p.id)
	case p.left[p.id] != 0 && p.now < p.left[p.id].Add(delay):
		p.fail("promise 5: %s is signalled %s after it left the catalog, and not %s", p.id, p.now.Sub(p.left[p.id]), delay)
	case holder != "":
		p.reached["forced signal"]++
	}
}

func (p *process) shutdownDelay() structs.Duration {
	i := slices.IndexFunc(p.specs, func(s structs.Spec) bool { return s.Name == p.Identity.Application })
	return *cmp.Or(p.specs[i].Template.ShutdownDelay, new(structs.Duration))
}

// judgeAnswer looks at what the keeper has made of an offer.
func (p *process) judgeAnswer(before structs.Answer) {
	switch a := p.answer; {
	case a == before:
	case a.Refusal != "" && a.Serial == before.Serial:
		p.reached["withdrawal after acceptance"]++
	case a.Refusal != "":
		p.reached["refused offer"]++
	case p.holder(a.ClaimID) != "" || p.Stop != nil:
		p.fail("promise 4: %s accepts claim %s, while it is stopping or has %s", p.id, a.ClaimID, p.holder(a.ClaimID))
	}
}

func (w *world) judgeClaim(key string, server *structs.GameServer) {
	p, id := w.started[server.Identity.ID], server.Claim.ID
	if w.reached["claim"]++; w.given[id] != "" {
		w.fail("promise 4: claim %s is given to %s and to %s", id, w.given[id], key)
	}
	if w.given[id] = key; w.over[id] || w.forced[p.id] {
		return // the news of that is on its way
	}
	if kept := p.game.Claim; kept == nil || kept.ID != id || p.Stop != nil {
		w.fail("promise 4: claim %s is given out, and its keeper has claim %+v and stop %+v", id, kept, p.Stop)
	}
	if w.flaw == forgetsClaims {
		p.update(func(g *structs.GameServer, _ structs.Time) { g.Claim = nil })
	}
}

// judgeChanges follows each command.
func (w *world) judgeChanges() {
	state := w.fsm.State()
	var (
		apps   []string
		placed []*structs.Container
	)
	for _, change := range w.changes {
		w.sayChange(change)
		switch c := change.(type) {
		case fsm.RowChange[structs.Application]:
			if c.After == nil && c.Before.Name == "db" {
				clear(w.homes)
			}
		case fsm.RowChange[structs.Member], fsm.RowChange[structs.Worker]:
			apps = append(apps, fleets...)
		case fsm.RowChange[structs.Container]:
			w.judgeContainer(state, c.Before, c.After)
			if apps = append(apps, c.Row().Application); c.Before == nil && c.After.Revision != 0 && !w.restored {
				placed = append(placed, c.After)
			}
		}
	}
	if w.judgeBatch(state, placed); w.restored {
		w.reached["restore"]++
		apps = slices.Clone(fleets)
	}
	slices.Sort(apps)
	for _, app := range slices.Compact(apps) {
		w.judgeCatalog(state, app)
	}
	w.changes, w.restored = w.changes[:0], false
}

func (w *world) judgeContainer(state *fsm.State, before, c *structs.Container) {
	switch {
	case c == nil:
		return
	case c.Revision == 0:
		w.reached["adoption"]++
	case before == nil && !w.restored:
		w.judgePlacement(state, c)
	}
	w.judgeEnd(before, c)
	w.judgeReturn(state, before, c)
	w.tidyUp(before, c)
	if w.reached["phase "+string(c.Phase())]++; c.Drain == nil || !c.Drain.Force || w.forced[c.ID] {
		return
	}
	deadline, q := w.deadlines[c.Node], state.Queue(c.Queue)
	reclaimed := c.Notice != nil && q.ReclaimAfter > 0 && w.now >= c.Notice.At.Add(q.ReclaimAfter)
	if !w.forcedApps[c.Application] && (deadline == 0 || w.now < deadline) && !reclaimed {
		w.fail("promise 3: %s is forced out, which nobody asked for: %s", c.ID, c.Drain.Reason)
	}
	w.forced[c.ID] = true
}

// judgeEnd sees that only a person has the leader give up on a process that runs.
func (w *world) judgeEnd(before, c *structs.Container) {
	if p := w.started[c.ID]; before == nil || before.Ended() || !c.Ended() || p == nil || p.Ended() {
		return
	}
	if !w.removed[c.Node] && !w.forcedApps[c.Application] && w.deadlines[c.Node] == 0 && !w.restored {
		w.fail("promise 2: the room of %s is freed while it runs: %s", c.ID, c.Process.Exit)
	}
}

// judgePlacement sees that a revision does not spread beyond its one canary.
func (w *world) judgePlacement(state *fsm.State, c *structs.Container) {
	app := state.Application(c.Application)
	if app == nil || app.Update.Canaries == "" {
		return
	}
	if r := app.Rollout; r == nil || r.Promoted || r.Paused || r.From == 0 || r.From == app.Revision {
		return
	}
	if c.Revision != app.Revision {
		w.reached["fallback"]++
		return
	}
	for _, other := range state.LiveContainers(app.Name) {
		if other.ID != c.ID && other.Revision == c.Revision && other.Ready() && other.Active() && !w.drained[other.Node] {
			w.fail("rollout: %s is placed unpromoted, beside the canary %s", c.ID, other.ID)
		}
	}
}

func (w *world) judgeCatalog(state *fsm.State, app string) {
	if w.kinds[app] != structs.Fleet {
		return
	}
	listed := map[string]bool{}
	for _, instance := range state.Instances(&wire.ServiceQuery{Service: app, Passing: true}) {
		id := instance.Service.ID
		if p := w.started[id]; p == nil || !p.wasReady && !p.loaded {
			w.fail("promise 5: %s is passing, and has never been ready", id)
		} else if p.Stop != nil && !w.passing[id] && !p.Ended() {
			w.fail("promise 5: %s enters the catalog while it is being stopped", id)
		}
		if listed[id], w.passing[id] = true, true; state.Container(id).SilentSince != 0 {
			w.reached["listed while silent"]++
		}
	}
	for id := range w.passing {
		if !listed[id] && w.started[id].Identity.Application == app {
			w.judgeDelisting(state.Container(id))
			delete(w.passing, id)
			w.left[id] = w.now
		}
	}
}
