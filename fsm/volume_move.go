package fsm

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// A move copies a set while its container runs, stops that, copies the rest, and then switches in one
// command. Until that command the old copy is the one in use, so giving up at any stage loses nothing.

// maxMovesPerNode bounds the sets that leave one node at once.
const maxMovesPerNode = 4

// movingTo begins the reason for which a move removes a container. It stays true once that move has ended.
const movingTo = "its volumes were told to move to node "

// unsettledSets has those that move, or are to for a reason of their own.
var unsettledSets = volumeSets.by(func(s *structs.VolumeSet) string {
	if s.Move == nil && s.Former == nil && s.Request == nil && !s.Misplaced {
		return ""
	}
	return pinKey(s.Application, s.Index)
})

func (s *State) isDueToMove(set *structs.VolumeSet) bool {
	return set.Request != nil || set.Misplaced || s.IsDraining(set.Node)
}

// successorOf returns the application that will want a container on the set, or nil.
func (s *State) successorOf(set *structs.VolumeSet) *structs.Application {
	app := s.Application(set.Application)
	if app == nil || !app.Unfinished() || set.Index >= app.Count && s.userOf(set) == nil || len(s.Template(app.Name, app.Revision).Volumes) == 0 {
		return nil
	}
	return app
}

// needToMove returns what a set takes of its next node: room for itself and its next container, and a port.
func (s *State) needToMove(set *structs.VolumeSet) (app *structs.Application, need structs.Need) {
	if app = s.successorOf(set); app != nil {
		need = s.needAtPin(app, s.Need(app, app.Revision), set.Index)
	} else if app = s.Application(set.Application); app != nil {
		need.Constraints = app.Constraints
	}
	need.Demands.Features = append(slices.Clip(need.Demands.Features), structs.FeatureVolumes)
	need.Ports = append(slices.Clip(need.Ports), structs.Port{Name: structs.MovePort, Protocol: "tcp"})
	reserved, used := set.Room()
	need.VolumeDisk = max(reserved, used)
	return app, need
}

// targetOf returns where a set would move to, or why it cannot now.
func (s *State) targetOf(set *structs.VolumeSet) (_ *structs.Worker, _ structs.Need, why string) {
	app, need := s.needToMove(set)
	to := cmp.Or(set.Request, &structs.MoveRequest{}).To
	switch source := s.Worker(set.Node); {
	case source == nil || source.SilentSince != 0:
		return nil, need, "node " + set.Node + " does not answer"
	case slices.ContainsFunc(set.Volumes, func(v structs.StoredVolume) bool { return v.Missing }):
		return nil, need, "node " + set.Node + " " + s.TroubleWith(set)
	case need.Node != "" && (structs.Fold(need.Node) == structs.Fold(set.Node) || to != "" && structs.Fold(need.Node) != structs.Fold(to)):
		return nil, need, "its index also has a mount, which keeps it on node " + need.Node
	}
	need.Node = cmp.Or(need.Node, to)
	target, why := s.pickWorker(app, need, set)
	return target, need, why
}

// pickWorker chooses a node for volumes that have no container to go with. app and leaving may be nil.
func (s *State) pickWorker(app *structs.Application, need structs.Need, leaving *structs.VolumeSet) (best *structs.Worker, why string) {
	app, leaving = cmp.Or(app, &structs.Application{}), cmp.Or(leaving, &structs.VolumeSet{})
	domainOf := func(node string) string {
		if w := s.Worker(node); w != nil {
			value, _ := w.Value(cmp.Or(app.Spread, structs.NodeKey))
			return value
		}
		return ""
	}
	siblings := map[string]int{}
	for set := range volumeSets.scan(s, under(app.Name)) {
		if set.Move != nil {
			siblings[domainOf(set.Move.Node)]++
		} else if set.Dir() != leaving.Dir() {
			siblings[domainOf(set.Node)]++
		}
	}
	preference := func(w *structs.Worker) int {
		return slices.IndexFunc(append(slices.Clip(app.Prefer), structs.Constraint{Key: structs.NodeKey}), func(c structs.Constraint) bool { return c.MetBy(w) })
	}
	failedOn, refusals := cmp.Or(leaving.Failure, &structs.MoveFailure{}).Node, map[structs.Refusal]int{}
	for w := range workers.scan(s, "") {
		refusal := w.Refuses(need)
		switch {
		case structs.Fold(w.Node) == structs.Fold(leaving.Node) || refusal == structs.RefusedElsewhere:
		case refusal != structs.Fits:
			refusals[refusal]++
		case s.keptOut(w.Node, need):
			refusals["with its mount kept for another index"]++
		case best == nil || cmp.Or(
			structs.FalseFirst(w.Node == failedOn, best.Node == failedOn), cmp.Compare(preference(w), preference(best)),
			cmp.Compare(siblings[domainOf(w.Node)], siblings[domainOf(best.Node)]), cmp.Compare(w.Used.DominantShare(w.Capacity), best.Used.DominantShare(best.Capacity)),
		) < 0:
			best = w
		}
	}
	if best != nil {
		return best, ""
	} else if len(refusals) == 0 {
		return nil, "there is no other node that takes work"
	}
	return nil, fmt.Sprintf("it needs %s, and %s of disk; %s", need.Resources, need.VolumeDisk+need.Disk, structs.ListRefusals(refusals))
}

// whyNotBegin says what a move that is due waits for, other than time and a node.
func (s *State) whyNotBegin(set *structs.VolumeSet) string {
	leaving := 0
	for other := range unsettledSets.scan(s, "") {
		if other.Move != nil && other.Node == set.Node {
			leaving++
		}
	}
	switch {
	case set.Former != nil:
		return "its last move has yet to end"
	case slices.ContainsFunc(set.Volumes, func(v structs.StoredVolume) bool { return !v.Made }):
		return "node " + set.Node + " has yet to make it"
	case leaving >= maxMovesPerNode:
		return fmt.Sprintf("%d others are leaving node %s first", leaving, set.Node)
	}
	return ""
}

// whyNotStop says what keeps a move that has caught up from stopping the container, or returns "".
func (s *State) whyNotStop(set *structs.VolumeSet) string {
	app, c := s.Application(set.Application), s.userOf(set)
	switch {
	case s.Worker(set.Move.Node).SilentSince != 0:
		return "node " + set.Move.Node + ", which is silent"
	case app != nil && (c == nil || c.Revision != app.Revision) && s.wouldStrand(app, set):
		return "its rollout to go on"
	case app == nil || app.Kind != structs.Fleet || c == nil || !c.Active() || !c.Ready():
	case app.IsAwaiting() && c.Revision != app.Revision:
		return "what its new revision comes after"
	case s.Counts(app.Name).Ready-1 < app.Count-max(app.Update.Unavailable.Ceil(app.Count), 1):
		return "the other containers of " + app.Name + " to be ready"
	}
	return ""
}

// wouldStrand reports whether a rollout that is held back would let no revision start where a set is going.
func (s *State) wouldStrand(app *structs.Application, set *structs.VolumeSet) bool {
	old := s.revision(app.Name, app.Fallback())
	if old == nil || old.Admits(s.Worker(set.Move.Node)) {
		return false
	} else if app.Rollout.Paused || app.IsAwaiting() {
		return true
	}
	canaries := 0
	for other := range volumeSets.scan(s, under(app.Name)) {
		if c, w := s.userOf(other), s.Worker(other.Node); other.IsFrozen() || c != nil && c.Revision == app.Revision || w != nil && !old.Admits(w) {
			canaries++
		}
	}
	return canaries >= app.Update.Canaries.Ceil(app.Count)
}

// describeMove is for a person who waits for one. It is empty if none is due.
func (s *State) describeMove(set *structs.VolumeSet) string {
	switch {
	case set.Move == nil && set.Former == nil && s.isDueToMove(set):
		if _, _, why := s.targetOf(set); why != "" {
			return "cannot move yet: " + why
		}
		return "is about to move: " + cmp.Or(s.whyNotBegin(set), "a node has room")
	case set.Move != nil && set.Move.Stage == structs.MoveCaughtUp:
		return s.describeStage(set) + ", and waits for " + cmp.Or(s.whyNotStop(set), "its turn")
	}
	return s.describeStage(set)
}

// describeStage leaves out what depends on the nodes, which an application's topic does not cover.
func (s *State) describeStage(set *structs.VolumeSet) string {
	move, c := set.Move, s.userOf(set)
	_, used := set.Room()
	switch {
	case move == nil && set.Former != nil:
		return "has moved from node " + set.Former.Node + ", whose copy stays until this one is in use"
	case move == nil && (set.Misplaced || set.Request != nil):
		return "waits to move; `muster why " + set.Application + "` says what for"
	case move == nil:
		return ""
	case move.Stage == structs.MoveCopying:
		return fmt.Sprintf("copying to node %s: %s of %s", move.Node, move.Copied, max(used, move.Copied))
	case move.Stage == structs.MoveCaughtUp:
		return "copied to node " + move.Node
	case c != nil:
		return fmt.Sprintf("copied to node %s, and waits for %s to end", move.Node, c.ID)
	}
	return "copying the rest to node " + move.Node
}

// MovesToAdvance returns the sets for which AdvanceMove has something to do, and when that may change by time alone, or 0.
func (s *State) MovesToAdvance(now structs.Time) (due []*structs.VolumeSet, next structs.Time) {
	candidates := unsettledSets.list(s, "")
	for w := range drainingWorkers.scan(s, "") {
		candidates = append(candidates, slices.DeleteFunc(s.VolumeSetsOn(w.Node), func(set *structs.VolumeSet) bool {
			return unsettledSets.get(s, volumeSets.key(set)) != nil
		})...)
	}
	var plan wire.Plan
	for _, set := range candidates {
		if retryAt := set.Failure.RetryAt(); set.Move == nil && retryAt > now {
			plan.Wake(retryAt)
		} else if s.canAdvance(set) {
			due = append(due, set)
		}
	}
	return due, plan.WakeAt
}

// CanAdvance reports whether AdvanceMove has something to do for one index.
func (s *State) CanAdvance(application string, index int) bool {
	set := s.VolumeSet(application, index)
	return set != nil && s.canAdvance(set)
}

func (s *State) canAdvance(set *structs.VolumeSet) bool {
	switch {
	case set.Move != nil && !s.isDueToMove(set):
		c := s.userOf(set) // it is called off, unless the container has been stopped for it
		return !set.IsFrozen() || set.Move.Stage == structs.MoveStopping && c != nil && c.Stop == nil
	case set.Move != nil:
		return set.Move.Stage == structs.MoveCaughtUp && s.whyNotStop(set) == ""
	case !s.isDueToMove(set) || s.whyNotBegin(set) != "":
		return false
	}
	target, _, _ := s.targetOf(set)
	return target != nil
}

// AdvanceMove takes the steps of a move that wait for more than the two nodes: to begin, to stop the container, and to be called off.
var AdvanceMove = newCommand(105, "advance a move", structs.Format2, func(tx *tx, in *wire.MoveStep) (structs.None, error) {
	set := volumeSets.edit(tx, pinKey(in.Application, in.Index))
	switch {
	case set == nil || !tx.canAdvance(set):
	case set.Move == nil:
		beginMove(tx, set, in.Secret)
	case !tx.isDueToMove(set):
		abortMove(tx, set, "")
		putSet(tx, set)
	default:
		stopForMove(tx, set)
	}
	return structs.None{}, nil
})

func beginMove(tx *tx, set *structs.VolumeSet, secret string) {
	target, need, _ := tx.targetOf(set)
	target, need.VolumeDisk = new(*target), 0 // putSet reserves that
	// The log's index rises even if the clock does not, so no attempt gets an earlier one's directory.
	generation := max(int64(tx.now), set.Generation+int64(tx.index))
	set.Move = &structs.VolumeMove{VolumeCopy: structs.VolumeCopy{Node: target.Node, Generation: generation}, Secret: secret, Lease: target.Grant(need)}
	workers.put(tx, target)
	putSet(tx, set)
	noteOfSet(tx, set, "moving from node %s to node %s", set.Node, target.Node)
}

func noteOfSet(tx *tx, set *structs.VolumeSet, format string, args ...any) {
	if app := applications.edit(tx, set.Application); app != nil {
		note(tx, app, "the volumes of index %d: %s", set.Index, fmt.Sprintf(format, args...))
		applications.put(tx, app)
	}
}

// stopForMove leaves a job's container to finish.
func stopForMove(tx *tx, set *structs.VolumeSet) {
	c, stage := tx.userOf(set), structs.MoveStopping
	if c == nil {
		stage = structs.MoveFinishing
	}
	editShared(&set.Move, func(m *structs.VolumeMove) { m.Stage = stage })
	putSet(tx, set)
	if app := tx.Application(set.Application); c != nil && app != nil && app.Kind == structs.Fleet {
		d := structs.Drain{Reason: movingTo + set.Move.Node}
		if c.Held() {
			d.Mark = tx.index
		}
		drain(tx, new(*c), d)
	}
}

// followEnd lets the move of a container's volumes finish, now that it has ended.
func followEnd(tx *tx, c *structs.Container) {
	if set := setsByNode.get(tx.State, onNode(c.Node, c.VolumeDir)); set != nil && set.Move != nil && set.Move.Stage == structs.MoveStopping {
		stopForMove(tx, new(*set))
	}
}

// observeMove believes only the old node of progress, since that alone knows that nothing writes. Either may give up.
func observeMove(tx *tx, node string, news *wire.MoveProgress) {
	for _, set := range unsettledSets.list(tx.State, "") {
		if set.Move == nil || set.DirOf(set.Move.VolumeCopy) != news.Dir {
			continue
		}
		switch set = new(*set); {
		case news.Failure != "" && (structs.Fold(node) == structs.Fold(set.Node) || structs.Fold(node) == structs.Fold(set.Move.Node)):
			abortMove(tx, set, news.Failure)
			putSet(tx, set)
		case structs.Fold(node) != structs.Fold(set.Node):
		case news.Complete && set.Move.Stage == structs.MoveFinishing:
			switchCopies(tx, set)
		default:
			editShared(&set.Move, func(m *structs.VolumeMove) {
				if m.Copied = news.Copied; news.CaughtUp {
					m.Stage = max(m.Stage, structs.MoveCaughtUp)
				}
			})
			putSet(tx, set)
		}
	}
}

// switchCopies makes the new copy the one in use, and passes the room that was kept to the next container.
func switchCopies(tx *tx, set *structs.VolumeSet) {
	move := set.Move
	freeMoveLease(tx, move)
	set.Former, set.VolumeCopy = new(set.VolumeCopy), move.VolumeCopy
	set.Move, set.Request, set.Failure, set.Presumed, set.Misplaced = nil, nil, nil, false, tx.isOutsideConstraints(set)
	app := tx.Application(set.Application)
	putSet(tx, set)
	noteOfSet(tx, set, "moved to node %s", set.Node)
	// In a rollout it is the master that knows which revision is due.
	if tx.successorOf(set) != nil && app.Kind == structs.Fleet && !app.HeldBack() && tx.Counts(app.Name).Active() < app.Count && !tx.hasActive(app.Name, set.Index) {
		id := fmt.Sprintf("%s-%.8s", app.Name, fmt.Sprintf("%x", sha256.Sum256([]byte(move.Secret))))
		place(tx, wire.Placement{Container: id, Application: app.Name, Generation: app.Generation, Index: set.Index, Node: set.Node})
	}
}

func (s *State) hasActive(application string, index int) bool {
	return slices.ContainsFunc(s.LiveContainers(application), func(c *structs.Container) bool { return c.Index == index && c.Active() })
}

// abortMove gives up a set's move, if it has one. Without a reason it is no failure. The caller stores the set.
func abortMove(tx *tx, set *structs.VolumeSet, reason string) {
	move := set.Move
	if move == nil {
		return
	}
	freeMoveLease(tx, move)
	orderRemoval(tx, move.Node, set.DirOf(move.VolumeCopy))
	unmarkUser(tx, set)
	if set.Move = nil; reason != "" {
		set.Failure = &structs.MoveFailure{Node: move.Node, Reason: reason, InARow: cmp.Or(set.Failure, &structs.MoveFailure{}).InARow + 1, At: tx.now}
		set.Request = nil
		noteOfSet(tx, set, "the move to node %s failed, and they stay on node %s: %s", move.Node, set.Node, reason)
	}
}

func freeMoveLease(tx *tx, move *structs.VolumeMove) {
	worker := workers.edit(tx, structs.Fold(move.Node))
	worker.Free(move.Lease)
	workers.put(tx, worker)
}

// abortMovesOf gives up those that a node takes part in, if they pass the test.
func abortMovesOf(tx *tx, node, reason string, test func(*structs.VolumeSet) bool) {
	for _, set := range slices.Concat(tx.VolumeSetsOn(node), setsByTarget.list(tx.State, underNode(node))) {
		if set.Move != nil && test(set) {
			set = new(*set)
			abortMove(tx, set, reason)
			putSet(tx, set)
		}
	}
}

// MoveVolumes asks for the move of one index's volumes, or calls that off.
var MoveVolumes = newCommand(106, "move volumes", structs.Format2, func(tx *tx, in *wire.VolumeChange) (structs.None, error) {
	if in.Name.Index == nil {
		return structs.None{}, structs.Errorf(structs.Invalid, "the volumes of one index move at a time; name it, as in %s/0", in.Name)
	}
	set := volumeSets.edit(tx, pinKey(in.Name.Application, *in.Name.Index))
	if set == nil || !slices.ContainsFunc(set.Volumes, func(v structs.StoredVolume) bool { return in.Name.Includes(set, v) }) {
		return structs.None{}, structs.NoSuchVolume(in.Name)
	}
	switch {
	case in.Cancel && set.IsFrozen() && (set.Misplaced || tx.IsDraining(set.Node)): // so that the container runs again
		abortMove(tx, set, "somebody has called it off")
	case in.Cancel && (set.Misplaced || tx.IsDraining(set.Node)):
		return structs.None{}, structs.Errorf(structs.Conflict, "the volumes %s move since node %s is being drained or is outside their constraints; undo that instead", set.Name(), set.Node)
	case in.Cancel && set.Request == nil && set.Move == nil:
		return structs.None{}, structs.Errorf(structs.Conflict, "the volumes %s are not moving; they are on node %s", set.Name(), set.Node)
	case in.Cancel:
		set.Request = nil
		abortMove(tx, set, "")
		noteOfSet(tx, set, "their move is called off, and they stay on node %s", set.Node)
	case in.Node != "" && tx.Worker(in.Node) == nil:
		return structs.None{}, tx.noSuchWorker(in.Node)
	case structs.Fold(in.Node) == structs.Fold(set.Node):
		return structs.None{}, structs.Errorf(structs.Conflict, "the volumes %s are on node %s already", set.Name(), set.Node)
	case set.Move != nil && in.Node != "" && structs.Fold(in.Node) != structs.Fold(set.Move.Node):
		return structs.None{}, structs.Errorf(structs.Conflict, "the volumes %s are moving to node %s; wait for that, or call it off with -cancel", set.Name(), set.Move.Node)
	default:
		set.Request, set.Failure = &structs.MoveRequest{To: in.Node}, nil
		if _, _, why := tx.targetOf(set); set.Move == nil && why != "" {
			return structs.None{}, structs.Errorf(structs.Conflict, "the volumes %s cannot move: %s", set.Name(), why)
		}
	}
	putSet(tx, set)
	return structs.None{}, nil
})

// volumesLeaving returns those that a node still has a copy of.
func (s *State) volumesLeaving(node string) (left []view.VolumeStatus) {
	for _, set := range s.VolumeSetsOn(node) {
		left = append(left, s.statusesOf(set)...)
	}
	for set := range unsettledSets.scan(s, "") {
		if set.Former != nil && structs.Fold(set.Former.Node) == structs.Fold(node) {
			left = append(left, s.statusesOf(set)...)
		}
	}
	return left
}

// describeMoves speaks of the first of an application's sets that moves.
func (s *State) describeMoves(application string) string {
	for set := range unsettledSets.scan(s, under(application)) {
		return set.Name() + ": " + s.describeStage(set)
	}
	return ""
}
