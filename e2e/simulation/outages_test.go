package simulation

import (
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// judgeDelisting sees that silence alone takes no container out of the catalog before its time.
func (w *world) judgeDelisting(c *structs.Container) {
	if c == nil || c.SilentSince == 0 || !c.LastReady() || w.restored || w.failedAt[c.Node] != 0 {
		return
	}
	if w.reached["delisted in time"]++; w.now < c.SilentSince.Add(structs.MaxOutage) {
		w.fail("promise 7: %s leaves the catalog after %s of silence, while gossip shows its node alive", c.ID, w.now.Sub(c.SilentSince))
	}
}

// judgeReturn sees that a healthy container whose node comes back is removed for its silence only if another has its place.
func (w *world) judgeReturn(state *fsm.State, before, c *structs.Container) {
	p, app := w.started[c.ID], state.Application(c.Application)
	if before == nil || !before.MayReturn() || c.MayReturn() || c.SilentSince != 0 || w.restored || app == nil || p == nil {
		return
	}
	if c.Drain == nil || c.Drain.Reason != before.Drain.Reason {
		w.reached["kept after silence"]++
		return
	}
	if app.Kind != structs.Fleet || app.Stopped || !c.Started() || c.Ended() || c.Process.Orphaned || p.Stop != nil || !p.serves() {
		return
	}
	w.reached["overtaken in silence"]++
	if !slices.ContainsFunc(state.LiveContainers(app.Name), func(other *structs.Container) bool {
		return other.Active() && other.Index == c.Index && (other.Ready() || other.Held())
	}) {
		w.fail("promise 7: %s is removed as its node returns, and has no ready replacement", c.ID)
	}
}

// judgeWriter goes by the applications' names, and not by what the leader has granted.
func (n *node) judgeWriter(started *process) {
	id := started.Identity
	for _, p := range n.running() {
		pair := []string{id.Application, p.Identity.Application}
		slices.Sort(pair)
		clash := pair[1] == "db" && (pair[0] == "db" || pair[0] == "bake") || pair[1] == "bake" && pair[0] == "bake" && p.Identity.Index == id.Index
		if p != started && clash {
			n.fail("promise 9: %s and %s both write %s on %s", p.id, id.ID, dataPath, n.name)
		}
	}
	if id.Application != "db" {
		return
	}
	// A snapshot may bring back a fleet that was deleted, with other pins.
	if home := n.homes[id.Index]; home == n.name {
		n.reached["successor on its node"]++
	} else if home != "" && n.reached["restore"] == 0 {
		n.fail("promise 9: index %d of db starts on %s, and its data is on %s", id.Index, n.name, home)
	}
	if c := n.fsm.State().Container(id.ID); c != nil && !c.Ended() {
		n.homes[id.Index] = n.name
	}
}

// chatterBytes is more than a game's chatter may add to the log: its burst, its rate for as long as a history has it talk, and one report.
const chatterBytes = 512 << 10

// judgeReport counts what a game has had written of its own accord.
func (s *session) judgeReport(r *wire.Report) {
	for _, item := range r.Containers {
		play, p := item.Process.GameStatus, s.node.process(item.ID)
		if play == nil || p == nil || p.chatteredAt == 0 {
			continue
		}
		if last, known := s.answers[item.ID]; known && last == play.Answer && p.now < p.chatteredAt.Add(5*second) {
			if p.chattered += structs.Wire.Size(&item); p.chattered > chatterBytes {
				p.fail("promise 10: %s has written %d bytes to the log in %s", p.id, p.chattered, p.now.Sub(p.chatteredAt))
			}
		}
		s.answers[item.ID] = play.Answer
	}
}
