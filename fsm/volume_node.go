package fsm

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// VolumeDirsOn lists the directories for which a node has orders.
func (s *State) VolumeDirsOn(node string) (dirs []string) {
	for set := range setsByNode.scan(s, underNode(node)) {
		dirs = append(dirs, set.Dir())
	}
	for set := range setsByTarget.scan(s, underNode(node)) {
		dirs = append(dirs, set.DirOf(set.Move.VolumeCopy))
	}
	for r := range volumeRemovals.scan(s, underNode(node)) {
		dirs = append(dirs, r.Dir)
	}
	return dirs
}

// VolumeOrder says what one of a node's directories is.
func (s *State) VolumeOrder(node, dir string) wire.VolumeOrder {
	key := onNode(node, dir)
	order := wire.VolumeOrder{Dir: dir, Set: cmp.Or(setsByNode.get(s, key), setsByTarget.get(s, key)), Remove: volumeRemovals.get(s, key) != nil}
	if order.Set == nil || order.Set.Move == nil {
		return order
	}
	move := order.Set.Move
	order.Address = net.JoinHostPort(s.Worker(move.Node).Address, strconv.Itoa(move.Lease.Port(structs.MovePort)))
	peer := move.Node
	if order.IsIncoming() {
		peer = order.Set.Node
		if app := s.successorOf(order.Set); app != nil {
			order.Template = s.Template(app.Name, app.Revision)
		}
	}
	if e := s.Enrolment(peer); e != nil {
		order.PeerKey = e.Key
	}
	return order
}

// ReportVolumes records what a node has found and done. Items that no longer apply are passed over.
var ReportVolumes = newCommand(104, "report volumes", structs.Format2, func(tx *tx, r *wire.VolumeReport) (structs.None, error) {
	worker := tx.Worker(r.Node)
	if worker == nil {
		return structs.None{}, structs.Errorf(structs.Conflict, "node %q must first send a full report", r.Node)
	}
	for _, state := range r.Copies {
		if set := setsByNode.get(tx.State, onNode(r.Node, state.Dir)); set != nil {
			observeCopy(tx, new(*set), state)
		}
	}
	adoptSets(tx, worker, r.Found)
	for _, dir := range r.Removed {
		volumeRemovals.remove(tx, volumeRemovals.get(tx.State, onNode(r.Node, dir)))
	}
	if r.Move != nil {
		observeMove(tx, r.Node, r.Move)
	}
	return structs.None{}, nil
})

func observeCopy(tx *tx, set *structs.VolumeSet, state wire.CopyState) {
	set.Volumes = slices.Clone(set.Volumes)
	isWhole := true
	for i := range set.Volumes {
		v := &set.Volumes[i]
		at := slices.IndexFunc(state.Volumes, func(seen structs.StoredVolume) bool { return seen.Dir() == v.Dir() })
		if isThere := at >= 0 && !state.Volumes[at].Missing; isThere {
			v.Made, v.Missing, v.Used = true, false, state.Volumes[at].Used
		} else if isWhole = false; at >= 0 {
			v.Missing = v.Made
		}
	}
	if c := tx.userOf(set); isWhole && (c == nil || c.Started()) {
		dropFormer(tx, set)
	}
	putSet(tx, set)
}

// followStart is for a container that has just started. Its copy is then the one that counts.
func followStart(tx *tx, c *structs.Container) {
	if set := setsByNode.get(tx.State, onNode(c.Node, c.VolumeDir)); set != nil && (set.Former != nil || set.Presumed) {
		set = new(*set)
		set.Presumed = false
		dropFormer(tx, set)
		putSet(tx, set)
	}
}

func dropFormer(tx *tx, set *structs.VolumeSet) {
	if set.Former != nil {
		orderRemoval(tx, set.Former.Node, set.DirOf(*set.Former))
		set.Former = nil
	}
}

func adoptSets(tx *tx, worker *structs.Worker, found []structs.VolumeSet) {
	for _, set := range found {
		set.Node = worker.Node
		adoptSet(tx, set)
	}
}

// adoptVolumes adds to a set that is known from a backup the volumes that its copy has gained since.
func adoptVolumes(tx *tx, set *structs.VolumeSet, found []structs.StoredVolume) {
	for _, v := range found {
		if _, exists := set.Volume(v.Name); !exists && volumeRemovals.get(tx.State, onNode(set.Node, path.Join(set.Dir(), v.Dir()))) == nil {
			set.Volumes = append(slices.Clip(set.Volumes), v)
		}
	}
	putSet(tx, set)
}

// adoptSet records a copy that the cluster has lost track of, as after a recovery or in a new cluster, so that its index does not start empty.
func adoptSet(tx *tx, found structs.VolumeSet) {
	set := &structs.VolumeSet{Application: found.Application, Index: found.Index, Queue: found.Queue, User: found.User, VolumeCopy: found.VolumeCopy, Presumed: true}
	for _, v := range found.Volumes[:min(len(found.Volumes), 2*structs.MaxVolumes)] {
		set.Volumes = append(set.Volumes, structs.StoredVolume{Name: v.Name, Serial: v.Serial, Made: true})
	}
	if len(set.Volumes) == 0 || volumeRemovals.get(tx.State, onNode(set.Node, set.Dir())) != nil {
		return
	}
	if known := tx.VolumeSet(set.Application, set.Index); known != nil && known.VolumeCopy == set.VolumeCopy && known.Presumed && known.Move == nil {
		adoptVolumes(tx, new(*known), set.Volumes)
		return
	} else if known != nil {
		isMissing := slices.ContainsFunc(known.Volumes, func(v structs.StoredVolume) bool { return v.Missing })
		if c := tx.userOf(known); known.Generation >= set.Generation || !known.Presumed && !isMissing || known.Move != nil || c != nil && c.Started() {
			return
		} else if c != nil {
			drain(tx, new(*c), structs.Drain{Reason: "node " + set.Node + " has a later copy of its volumes"})
		}
		set.Queue, set.User = known.Queue, known.User
	}
	putSet(tx, set)
	if app := tx.Application(set.Application); app != nil {
		_ = followRevision(tx, app) // they take the room either way
	}
}

// doubtVolumes is for a state that may be behind what has happened. A move that it has under way may have
// ended long ago, and to give that up would remove the only copy.
func doubtVolumes(tx *tx) {
	for _, set := range tx.VolumeSets("") {
		if set = new(*set); set.Move != nil {
			freeMoveLease(tx, set.Move)
		}
		set.Move, set.Former, set.Presumed = nil, nil, true
		putSet(tx, set)
	}
}

// reviewVolumesOn follows a change of a node, or of all applications at once.
func reviewVolumesOn(tx *tx, node string) {
	for _, set := range tx.VolumeSetsOn(node) {
		set = new(*set)
		set.Misplaced = tx.isOutsideConstraints(set)
		volumeSets.put(tx, set)
	}
	reserveVolumeDisk(tx, node)
}

func (s *State) isOutsideConstraints(set *structs.VolumeSet) bool {
	app, worker := s.Application(set.Application), s.Worker(set.Node)
	return app != nil && worker != nil && app.User == set.User && !s.revision(app.Name, app.Revision).Admits(worker)
}
