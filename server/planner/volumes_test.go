package planner

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const buffered = `buffer { ready = 2 }`

// game is a version of a fleet that has a volume.
func game(version int, size string) string {
	return fmt.Sprintf("fleet \"game\" {\ncommand = [\"v%d\"]\ncpu = 1\nvolume \"s\" { path = \"s\" }\n%s\n}", version, size)
}

func gameWorld(t *testing.T, size string) *world {
	w := newWorld(t, 0)
	w.addNode(16)
	w.apply(game(1, size))
	w.settle()
	return w
}

func (w *world) at(index int) *structs.Container {
	w.t.Helper()
	live := w.live("game")
	i := slices.IndexFunc(live, func(c *structs.Container) bool { return c.Index == index })
	if i < 0 {
		w.t.Fatalf("index %d has no container:\n%s", index, w.describe())
	}
	return live[i]
}

func (w *world) claim(indexes ...int) {
	w.t.Helper()
	for _, index := range indexes {
		id := w.at(index).ID
		commit(w, fsm.ApplyClaims, wire.ClaimRound{Offers: []structs.ClaimOffer{{Container: id, GameOffer: structs.GameOffer{ClaimID: id + ".1"}}}})
		w.settle()
	}
}

// expectIndexes settles, and compares the live containers with a list such as "0 1+claimed+draining".
func (w *world) expectIndexes(want string) {
	w.t.Helper()
	w.settle()
	got := structs.Each(w.live("game"), func(c *structs.Container) string {
		word := fmt.Sprint(c.Index)
		if c.Claim != nil {
			word += "+claimed"
		}
		if c.Drain != nil {
			word += "+draining"
		}
		return word
	})
	if slices.Sort(got); strings.Join(got, " ") != want {
		w.t.Fatalf("got %v, want %s:\n%s", got, want, w.describe())
	}
}

// snapshot returns a function that restores the present state.
func (w *world) snapshot() (restore func()) {
	var backup bytes.Buffer
	testutil.Must(w.t, w.fsm.State().WriteBackup(&backup))
	return func() {
		commit(w, fsm.Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()})
		commit(w, fsm.Restore, wire.Restoring{Upload: "u"})
		w.failOver()
	}
}

func TestBufferPassesOverTheVolumesOfOldMatches(t *testing.T) {
	w := gameWorld(t, buffered)
	w.claim(0, 1, 2)
	w.apply(game(2, buffered))
	w.expectIndexes("0+claimed+draining 1+claimed+draining 2+claimed+draining 3 4")
	w.claim(3, 4)
	w.expectIndexes("0+claimed+draining 1+claimed+draining 2+claimed+draining 3+claimed 4+claimed 5 6")
}

func TestBufferPassesOverMatchesThatASnapshotLacks(t *testing.T) {
	w := gameWorld(t, buffered)
	restore := w.snapshot()
	w.claim(0, 1, 2)
	restore()
	w.expectIndexes("0+claimed 1+claimed 2+claimed+draining 3 4")
}

func TestBufferPassesOverASilentNode(t *testing.T) {
	w := gameWorld(t, buffered)
	w.addNode(16)
	commit(w, fsm.Silence, structs.Named{Name: "n0"})
	w.expectIndexes("0 1")
	w.now = w.wakeAt
	w.expectIndexes("0 1 2 3")
	w.report("n0", obey)
	w.expectIndexes("0 1")

	// The volumes of 2 and 3 are now idle.
	commit(w, fsm.Silence, structs.Named{Name: "n1"})
	w.claim(0)
	w.expectIndexes("0+claimed 1 4")
}

func TestAMatchBeyondTheCountKeepsNoPlace(t *testing.T) {
	w := gameWorld(t, "count = 3")
	w.claim(1)
	w.apply(game(2, "count = 3"))
	w.expectIndexes("0 1+claimed+draining 2")
	w.apply(game(3, "count = 1"))
	w.expectIndexes("0 1+claimed+draining")
	commit(w, fsm.StopOne, wire.ContainerStop{Container: w.at(0).ID})
	w.expectIndexes("0 1+claimed+draining")
}

func TestScalingDownDuringARollback(t *testing.T) {
	for _, order := range [][]int{{0, 2}, {2, 0}} {
		for _, claimedAt := range []int{1, 2} {
			t.Run(fmt.Sprint(order, claimedAt), func(t *testing.T) {
				w := gameWorld(t, "count = 3")
				for version := 1; version <= 2; version++ {
					w.apply(game(version, "count = 3"))
					if w.settle(); version == claimedAt {
						w.claim(1)
					}
				}
				commit(w, fsm.Steer, wire.Steering{Name: "game", Steer: wire.SteerRollback})
				commit(w, fsm.Scale, wire.Scaling{Name: "game", Count: 1})
				w.plan()
				for _, index := range order {
					ending := w.at(index).ID
					w.report("n0", func(c *structs.Container) *structs.Exit {
						if c.ID != ending {
							return nil
						}
						return obey(c)
					})
				}
				if live := w.live("game"); slices.ContainsFunc(live, func(c *structs.Container) bool { return c.Index == 2 }) {
					t.Error("index 2 was replaced, though it is beyond the count")
				}
				w.expectIndexes("0 1+claimed+draining")
			})
		}
	}
}

// advanceMove takes the steps that the leader would, and returns the move of index 0.
func (w *world) advanceMove() *structs.VolumeMove {
	due, _ := w.fsm.State().MovesToAdvance(w.now)
	for _, set := range due {
		commit(w, fsm.AdvanceMove, wire.MoveStep{Application: set.Application, Index: set.Index, Secret: fmt.Sprint(w.index)})
	}
	return w.fsm.State().VolumeSet("game", 0).Move
}

// copyVolumes takes a move that is due as far as the wait for the match of index 0.
func (w *world) copyVolumes() {
	w.t.Helper()
	set := w.fsm.State().VolumeSet("game", 0)
	commit(w, fsm.ReportVolumes, wire.VolumeReport{Node: set.Node, Copies: []wire.CopyState{{Dir: set.Dir(), Volumes: set.Volumes}}})
	move := w.advanceMove()
	commit(w, fsm.ReportVolumes, wire.VolumeReport{Node: set.Node, Move: &wire.MoveProgress{Dir: set.DirOf(move.VolumeCopy), CaughtUp: true}})
	if move = w.advanceMove(); move.Stage != structs.MoveStopping {
		w.t.Fatalf("the move is %+v", move)
	}
	w.expectIndexes("0+claimed+draining")
}

func TestAMoveThatWaitsForAMatch(t *testing.T) {
	drain, cancel := wire.Draining{Node: "n0"}, wire.Draining{Node: "n0", Cancel: true}
	name := structs.VolumeName{Application: "game", Index: new(0)}
	for title, tc := range map[string]struct {
		then   func(w *world, restoreEarlier func())
		moving bool
		want   string
	}{
		"ends with the drain": {want: "0+claimed", then: func(w *world, _ func()) { commit(w, fsm.DrainNode, cancel) }},
		"ends with a restore": {want: "0+claimed", then: func(w *world, restoreEarlier func()) {
			commit(w, fsm.DrainNode, cancel)
			restoreEarlier()
		}},
		"does not come back with a snapshot": {want: "0+claimed", then: func(w *world, _ func()) {
			restore := w.snapshot()
			commit(w, fsm.DrainNode, cancel)
			w.advanceMove()
			restore()
		}},
		"begins again after a restore": {want: "0+claimed+draining", moving: true, then: func(w *world, _ func()) {
			w.snapshot()()
			w.expectIndexes("0+claimed")
			w.copyVolumes()
		}},
		"goes on if the drain does": {want: "0+claimed+draining", moving: true, then: func(w *world, _ func()) {
			commit(w, fsm.DrainNode, cancel)
			commit(w, fsm.DrainNode, drain)
		}},
		"goes on if it was asked for too": {want: "0+claimed+draining", moving: true, then: func(w *world, _ func()) {
			commit(w, fsm.MoveVolumes, wire.VolumeChange{Name: name})
			commit(w, fsm.DrainNode, cancel)
		}},
		"can be called off": {want: "0+claimed", then: func(w *world, _ func()) {
			commit(w, fsm.MoveVolumes, wire.VolumeChange{Name: name})
			commit(w, fsm.DrainNode, cancel)
			commit(w, fsm.MoveVolumes, wire.VolumeChange{Name: name, Cancel: true})
		}},
		"lifts no mark that has a second cause": {want: "0+claimed+draining", then: func(w *world, _ func()) {
			commit(w, fsm.StopOne, wire.ContainerStop{Container: w.at(0).ID})
			commit(w, fsm.DrainNode, cancel)
		}},
	} {
		t.Run(title, func(t *testing.T) {
			w := gameWorld(t, "count = 1")
			w.addNode(16)
			w.claim(0)
			match, restore := w.at(0), w.snapshot()
			commit(w, fsm.DrainNode, drain)
			w.copyVolumes()
			tc.then(w, restore)
			if move := w.advanceMove(); (move != nil) != tc.moving {
				t.Fatalf("the move is %+v", move)
			}
			if w.expectIndexes(tc.want); w.at(0).ID != match.ID || w.at(0).Stop != nil {
				t.Fatalf("the match is now %+v", w.at(0))
			}
		})
	}
}
