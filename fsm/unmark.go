package fsm

import "github.com/muster-cluster/muster/structs"

// unmarkOn lifts the marks that a node's drain, now cancelled, has put on held containers. One whose
// replacement is ready stays marked, since an index has one container.
func unmarkOn(tx *tx, node string) {
	var replacements returns
	for _, c := range tx.liveOn(node) {
		app := tx.Application(c.Application)
		if c.Drain == nil || c.Drain.Mark == 0 || c.Stop != nil || app == nil || app.Stopped {
			continue
		} else if own := c.Process.GameStatus.Removal(); own != nil && !own.IsLifted(c.Drain.Mark) {
			continue // its keeper has a reason of its own, or is too old to lift one
		}
		twin := replacements.twinOf(tx, app, c)
		if twin != nil && (twin.Ready() || twin.Held()) {
			continue
		}
		c = new(*c)
		c.Drain, c.Unmarked = nil, c.Drain.Mark
		putContainer(tx, c)
		if noteOf(tx, c, "the drain is cancelled, and it is kept"); twin != nil {
			drain(tx, twin, structs.Drain{Reason: "the container that it was to replace is kept"})
		}
	}
}

// endBackfill stops players from joining the matches among live, which now have a second reason to end.
func endBackfill(tx *tx, live []*structs.Container) {
	for _, c := range live {
		if c.Drain != nil && c.Drain.Backfill {
			drain(tx, new(*c), structs.Drain{})
		}
	}
}
