package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{16, (*generator).volumeReport}, weightedMove{8, (*generator).moveStep}, weightedMove{4, (*generator).volumeChange},
		weightedMove{1, func(g *generator) proposal {
			return propose(StopOne, wire.ContainerStop{Container: g.container().ID, Restart: g.oneIn(2), Force: g.oneIn(4)})
		}})
	invariants = append(invariants, aVolumeHasOneWriter, noCopyInUseIsRemoved, volumesGoOnlyWhenDeleted, aSwitchFollowsAStop, volumeDiskAddsUp, nothingStartsBeforeItsTurn,
		noVolumeMovesToAnEmptiedNode)
}

// addVolumes mostly keeps those that an application has, as addMount does.
func (g *generator) addVolumes(spec *structs.Spec) {
	switch app := g.state.Application(spec.Name); {
	case spec.EveryNode:
	case app != nil && !g.oneIn(6):
		spec.Template.Volumes = g.state.Template(app.Name, app.Revision).Volumes
	case g.oneIn(2):
		spec.Template.Volumes = []structs.Volume{{Name: "one", Path: "one", Size: pick(g, 0, 30*structs.MiB)}, {Name: "two", Path: "two"}}[:1+g.IntN(2)]
	}
	if other := pick(g, someApps...); g.oneIn(6) && other != spec.Name {
		spec.After = []string{other}
	}
}

func (g *generator) volumeSet() *structs.VolumeSet {
	sets := g.state.VolumeSets("")
	if moving := unsettledSets.list(g.state, ""); len(moving) > 0 && !g.oneIn(3) {
		sets = moving
	} else if len(sets) == 0 || g.oneIn(10) {
		return &structs.VolumeSet{
			Application: pick(g, someApps...), Index: g.IntN(3), Queue: structs.DefaultQueue, Volumes: []structs.StoredVolume{{Name: "one", Serial: 1}},
			VolumeCopy: structs.VolumeCopy{Node: pick(g, someNodes...), Generation: pick[int64](g, 1, 1<<62) + int64(g.serial)},
		}
	}
	return pick(g, sets...)
}

func (g *generator) moveStep() proposal {
	set := g.volumeSet()
	return propose(AdvanceMove, wire.MoveStep{Application: set.Application, Index: set.Index, Secret: fmt.Sprint(g.serial)})
}

func (g *generator) volumeChange() proposal {
	set := g.volumeSet()
	in := wire.VolumeChange{Name: structs.VolumeName{Application: set.Application, Index: &set.Index, Volume: pick(g, "", "one", "two")}, Node: pick(g, "", "", pick(g, someNodes...))}
	switch g.IntN(8) {
	case 0:
		return propose(CreateVolume, in)
	case 1:
		in.Force = g.oneIn(2)
		return propose(DeleteVolumes, in)
	}
	in.Cancel = g.oneIn(10)
	return propose(MoveVolumes, in)
}

// volumeReport also has nodes speak of what is not theirs, and of moves at any stage.
func (g *generator) volumeReport() proposal {
	set := g.volumeSet()
	r := wire.VolumeReport{Node: pick(g, set.Node, set.Node, set.Node, pick(g, someNodes...))}
	r.Copies = []wire.CopyState{{Dir: set.Dir(), Volumes: structs.Each(set.Volumes, func(v structs.StoredVolume) structs.StoredVolume {
		v.Missing, v.Used = g.oneIn(30), pick[structs.Bytes](g, 0, 1, 1, 2, 5, 10, 20, 31)*structs.MiB
		return v
	})}}
	if set.Move != nil {
		r.Move = &wire.MoveProgress{Dir: set.DirOf(set.Move.VolumeCopy), CaughtUp: true, Complete: g.oneIn(2)}
		if g.oneIn(12) {
			r.Move.Failure = "test"
		}
	}
	if set.CreateIndex == 0 {
		r.Found = []structs.VolumeSet{*set}
	}
	if removal := volumeRemovals.first(g.state, underNode(r.Node)); removal != nil {
		r.Removed = []string{removal.Dir}
	}
	return propose(ReportVolumes, r)
}

func isPlaced(c *structs.Container, before, s *State) bool {
	return before.Container(c.ID) == nil && c.Revision != 0 && s.Epoch() == before.Epoch()
}

func aVolumeHasOneWriter(before, s *State) error {
	for c := range containers.scan(s, "") {
		if !isPlaced(c, before, s) || c.Grant != nil || len(s.TemplateOf(c).Volumes) == 0 {
			continue
		}
		if set := s.VolumeSet(c.Application, c.Index); set == nil || set.Dir() != c.VolumeDir || structs.Fold(set.Node) != structs.Fold(c.Node) || set.IsFrozen() {
			return fmt.Errorf("%s was placed on %s with %q, and its volumes are %+v", c.ID, c.Node, c.VolumeDir, set)
		}
		for other := range containers.scan(s, "") {
			if other.ID != c.ID && other.VolumeDir == c.VolumeDir && !other.Ended() {
				return fmt.Errorf("%s was placed while %s has its volumes", c.ID, other.ID)
			}
		}
	}
	return nil
}

func noCopyInUseIsRemoved(_, s *State) error {
	for _, set := range s.VolumeSets("") {
		dirs := append(structs.Each(set.Volumes, func(v structs.StoredVolume) string { return set.Dir() + "/" + v.Dir() }), set.Dir())
		for _, dir := range dirs {
			if s.VolumeOrder(set.Node, dir).Remove {
				return fmt.Errorf("node %s is to remove %s, which is in use", set.Node, dir)
			}
		}
		if set.Move != nil && s.VolumeOrder(set.Move.Node, set.DirOf(set.Move.VolumeCopy)).Remove {
			return fmt.Errorf("node %s is to remove what %s moves to", set.Move.Node, set.Name())
		}
	}
	return nil
}

// volumesGoOnlyWhenDeleted knows a deletion by its order to the node. A later copy that was found takes over, and leaves the other on disk.
func volumesGoOnlyWhenDeleted(before, s *State) error {
	for _, was := range before.VolumeSets("") {
		is := cmp.Or(s.VolumeSet(was.Application, was.Index), &structs.VolumeSet{})
		for _, v := range was.Volumes {
			kept, _ := is.Volume(v.Name)
			isDeleted := s.VolumeOrder(was.Node, was.Dir()).Remove || s.VolumeOrder(was.Node, was.Dir()+"/"+v.Dir()).Remove
			if kept.Serial != v.Serial && !isDeleted && (!is.Presumed || is.Generation <= was.Generation) {
				return fmt.Errorf("volume %s/%s is forgotten", was.Name(), v.Name)
			}
		}
	}
	return nil
}

func aSwitchFollowsAStop(before, s *State) error {
	for _, set := range s.VolumeSets("") {
		was := before.VolumeSet(set.Application, set.Index)
		if was == nil || was.VolumeCopy == set.VolumeCopy || was.Move == nil && set.Presumed {
			continue
		}
		if was.Move == nil || was.Move.VolumeCopy != set.VolumeCopy || was.Move.Stage != structs.MoveFinishing {
			return fmt.Errorf("%s went from %+v to %+v by the move %+v", set.Name(), was.VolumeCopy, set.VolumeCopy, was.Move)
		} else if c := before.userOf(was); c != nil && c.Revision != 0 { // one that the node has reported late holds up the last pass there
			return fmt.Errorf("%s was switched while %s had it", set.Name(), c.ID)
		}
	}
	return nil
}

// A node that is drained and empty may be destroyed at any moment.
func noVolumeMovesToAnEmptiedNode(before, s *State) error {
	for _, set := range s.VolumeSets("") {
		switch move := set.Move; {
		case move == nil:
		case s.IsEmpty(move.Node):
			return fmt.Errorf("node %s counts as empty while %s moves to it", move.Node, set.Dir())
		case before.IsDraining(move.Node) && before.IsEmpty(move.Node):
			return fmt.Errorf("%s has begun to move to node %s, which was drained", set.Dir(), move.Node)
		}
	}
	return nil
}

func volumeDiskAddsUp(_, s *State) error {
	reserved := map[string]structs.Bytes{}
	for _, set := range s.VolumeSets("") {
		size, _ := set.Room()
		if reserved[structs.Fold(set.Node)] += size; set.Move != nil {
			reserved[structs.Fold(set.Move.Node)] += size
		}
	}
	for _, w := range s.Workers() {
		if w.VolumeDisk != reserved[structs.Fold(w.Node)] {
			return fmt.Errorf("%s reserves %s, and has volumes of %s", w.Node, w.VolumeDisk, reserved[structs.Fold(w.Node)])
		}
	}
	return nil
}

func nothingStartsBeforeItsTurn(before, s *State) error {
	for c := range containers.scan(s, "") {
		if app := s.Application(c.Application); isPlaced(c, before, s) && app.IsAwaiting() && c.Revision == app.Revision && before.Application(app.Name).Revision == app.Revision && app.Fallback() != app.Revision {
			return fmt.Errorf("%s was placed while %s waits for %v", c.ID, app.Name, app.After)
		}
	}
	return nil
}

func TestARecoveryGivesUpNoCopy(t *testing.T) {
	t.Parallel()
	isMoving := func(set *structs.VolumeSet) bool { return set.Move != nil }
	h := newHistory(t, 0)
	for seed := uint64(1); !slices.ContainsFunc(h.State().VolumeSets(""), isMoving); h.advance() {
		if len(h.logs) == logLength {
			h, seed = newHistory(t, seed), seed+1
		}
	}
	before := h.State()
	h.Disown("other")
	after := h.State()
	if slices.ContainsFunc(after.VolumeSets(""), isMoving) || volumeRemovals.size(after) != volumeRemovals.size(before) {
		t.Errorf("the volumes went from %+v to %+v", before.VolumeSets(""), after.VolumeSets(""))
	}
	testutil.Must(t, cmp.Or(accountsAddUp(before, after), volumeDiskAddsUp(before, after)))
}
