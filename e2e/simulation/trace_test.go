package simulation

import (
	"fmt"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func when(shown bool, format string, args ...any) string {
	if !shown {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func refusal(err error) string { return when(err != nil, " (refused: %v)", err) }

func describeSpec(s structs.Spec) string {
	return fmt.Sprintf("%s %s in %s, %s cpu each", s.Kind, s.Name, s.Queue, s.Template.Resources.CPU) +
		when(s.Kind == structs.Fleet, ", %s", s.Update.Strategy) + when(s.Update.Canaries != "", " with a canary") + when(s.Buffer != nil, ", with a buffer") +
		when(s.Template.Gang, ", as a gang") + when(s.Counted != nil, ", with a GPU") + when(s.Constraints != nil, ", in the east")
}

func describeContainer(c *structs.Container) string {
	if c == nil {
		return "forgotten"
	}
	text := fmt.Sprintf("%s on %s, revision %d", c.Phase(), c.Node, c.Revision)
	if c.Ended() {
		return text
	}
	text += when(c.Ready(), ", ready") + when(c.Held(), ", held") + when(c.Notice != nil, ", warned")
	if claim := c.Claim; claim != nil {
		text += when(claim.Offer == nil, ", claimed %q", claim.ID) + when(claim.Released, ", released")
	}
	if offer := c.Claim.Pending(); offer != nil {
		text += ", offered " + offer.ClaimID + when(offer.Withdrawn, " and withdrawn")
	}
	if c.Drain != nil {
		text += fmt.Sprintf(", draining (%s)", c.Drain.Reason) + when(c.Drain.Force, " by force")
	}
	if c.Stop != nil {
		text += fmt.Sprintf(", to stop after %s", c.Stop.Delay)
	}
	return text
}

func describeApplication(app *structs.Application) string {
	if app == nil {
		return "forgotten"
	}
	text := fmt.Sprintf("revision %d, count %d", app.Revision, app.Count) + when(app.Stopped, ", stopped") + when(app.EndedAt != 0, ", ended")
	if app.Rollout != nil {
		text += fmt.Sprintf(", rolling from %d", app.Rollout.From) + when(app.HeldBack(), ", held back")
	}
	return text + when(app.Waiting != "", "; %s", app.Waiting)
}

func (w *world) sayChange(change fsm.Change) {
	if w.trace == nil {
		return
	}
	var name, before, after string
	switch c := change.(type) {
	case fsm.RowChange[structs.Container]:
		name, before, after = c.Row().ID, describeContainer(c.Before), describeContainer(c.After)
	case fsm.RowChange[structs.Application]:
		name, before, after = c.Row().Name, describeApplication(c.Before), describeApplication(c.After)
	}
	if before != after {
		w.say("state", "%s: %s", name, after)
	}
}

func (n *node) sayReport(r *wire.Report, other *wire.OtherRun, err error) {
	if n.trace == nil {
		return
	}
	var ids []string
	for _, c := range r.Containers {
		ids = append(ids, c.ID+when(c.Process.Exit != nil, " (ended)"))
	}
	n.say("leader", "has %sreport %d of %s's %s: %s%s%s", when(r.Fingerprint != nil, "full "), r.Sequence, n.name, r.Run,
		strings.Join(ids, ", "), when(other != nil, " (passed over)"), refusal(err))
}

func (n *node) sayAssignments(message wire.Assignments) {
	if n.trace == nil {
		return
	}
	var told []string
	for _, a := range message.Containers {
		told = append(told, a.Container.ID+" "+string(a.Container.Phase()))
	}
	n.say(n.name, "is told%s: %s%s", when(message.Full, " all"), strings.Join(told, ", "), when(message.Forgotten != nil, " (forgotten: %s)", message.Forgotten))
}
