package fsm

import (
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// unmarkOn lifts the marks that a node's drain, now cancelled, has put on held containers. One whose
// replacement is ready stays marked, since an index has one container.
func unmarkOn(tx *tx, node string) {
	var replacements returns
	for _, c := range tx.liveOn(node) {
		if !isMarkedForMove(c) { // the move may have another cause
			unmark(tx, c, &replacements, "the drain is cancelled")
		}
	}
}

// unmarkUser lifts the mark that a set's move, now given up, has put on a held container.
func unmarkUser(tx *tx, set *structs.VolumeSet) {
	if c := tx.userOf(set); c != nil && isMarkedForMove(c) {
		unmark(tx, c, &returns{}, "the move of its volumes is given up")
	}
}

// isMarkedForMove reports whether a move of its volumes is the only cause to remove a container.
func isMarkedForMove(c *structs.Container) bool {
	return c.Drain != nil && c.Drain.Mark != 0 && strings.HasPrefix(c.Drain.Reason, movingTo)
}

func unmark(tx *tx, c *structs.Container, replacements *returns, why string) {
	app := tx.Application(c.Application)
	if c.Drain == nil || c.Drain.Mark == 0 || c.Stop != nil || app == nil || app.Stopped {
		return
	} else if own := c.Process.GameStatus.Removal(); own != nil && !own.IsLifted(c.Drain.Mark) {
		return // its keeper has a reason of its own, or is too old to lift one
	}
	twin := replacements.twinOf(tx, app, c)
	if twin != nil && (twin.Ready() || twin.Held()) {
		return
	}
	c = new(*c)
	c.Drain, c.Unmarked = nil, c.Drain.Mark
	putContainer(tx, c)
	if noteOf(tx, c, why+", and it is kept"); twin != nil {
		drain(tx, twin, structs.Drain{Reason: "the container that it was to replace is kept"})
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
