package fsm

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllVolumes is the topic of every set of volumes.
var AllVolumes = Topic{kindList, "volumes"}

var (
	volumeSets = newTable("volumes", func(s *structs.VolumeSet) string { return pinKey(s.Application, s.Index) },
		func(tx *tx, s *structs.VolumeSet) {
			tx.touch(AllVolumes)
			touchApplication(tx, s.Application)
		}).from(structs.Format2)

	setsByNode   = volumeSets.by(func(s *structs.VolumeSet) string { return onNode(s.Node, s.Dir()) })
	setsByTarget = volumeSets.by(func(s *structs.VolumeSet) string {
		if s.Move == nil {
			return ""
		}
		return onNode(s.Move.Node, s.DirOf(s.Move.VolumeCopy))
	})

	volumeRemovals = newTable("volume removals", func(r *structs.VolumeRemoval) string { return onNode(r.Node, r.Dir) }, nil).from(structs.Format2)

	// containersByVolume has those that are live.
	containersByVolume = containers.by(func(c *structs.Container) string {
		if c.VolumeDir == "" || c.Ended() {
			return ""
		}
		return join(c.VolumeDir, c.ID)
	})
)

// VolumeSet returns that of one index, or nil.
func (s *State) VolumeSet(application string, index int) *structs.VolumeSet {
	return volumeSets.get(s, pinKey(application, index))
}

// VolumeSets returns those of an application, by index, or with "" all.
func (s *State) VolumeSets(application string) []*structs.VolumeSet {
	if application == "" {
		return volumeSets.list(s, "")
	}
	return volumeSets.list(s, under(application))
}

// VolumeSetsOn returns those that are in use on a node.
func (s *State) VolumeSetsOn(node string) []*structs.VolumeSet {
	return setsByNode.list(s, underNode(node))
}

// userOf returns the live container that has a set, or nil.
func (s *State) userOf(set *structs.VolumeSet) *structs.Container {
	return containersByVolume.first(s, under(set.Dir()))
}

// putSet stores a set, and follows it with the nodes' reservations.
func putSet(tx *tx, set *structs.VolumeSet) {
	before := tx.VolumeSet(set.Application, set.Index)
	if volumeSets.put(tx, set) {
		recountVolumeDisk(tx, before, set)
	}
}

func recountVolumeDisk(tx *tx, sets ...*structs.VolumeSet) {
	for _, set := range sets {
		if set == nil {
			continue
		}
		if reserveVolumeDisk(tx, set.Node); set.Move != nil {
			reserveVolumeDisk(tx, set.Move.Node)
		}
	}
}

func reserveVolumeDisk(tx *tx, node string) {
	worker := workers.edit(tx, structs.Fold(node))
	if worker == nil {
		return
	}
	worker.VolumeDisk = 0
	for _, set := range slices.Concat(tx.VolumeSetsOn(node), setsByTarget.list(tx.State, underNode(node))) {
		reserved, _ := set.Room()
		worker.VolumeDisk += reserved
	}
	if worker.VolumeDisk != tx.Worker(node).VolumeDisk {
		workers.put(tx, worker)
	}
}

// needWithVolumes narrows a need to the node that has the index's volumes, and adds the room that they still lack.
func (s *State) needWithVolumes(app *structs.Application, need structs.Need, index int) structs.Need {
	set := cmp.Or(s.VolumeSet(app.Name, index), &structs.VolumeSet{})
	if set.Node != "" {
		need.Node, need.StaysInDrain = set.Node, true
	}
	for _, v := range need.Volumes {
		if _, exists := set.Volume(v.Name); !exists {
			need.VolumeDisk += v.Size
		}
	}
	return need
}

// TroubleWith says why no new container can have a set, whatever room there is, or returns "". It reads after "which".
func (s *State) TroubleWith(set *structs.VolumeSet) string {
	giveUp := fmt.Sprintf("or `muster volume delete -force %s` to start empty", set.Name())
	if set.Former != nil {
		giveUp = fmt.Sprintf("or save the copy from before their move, which node %s has in work/volumes/%s, and then%s", set.Former.Node, set.DirOf(*set.Former), giveUp[2:])
	}
	switch worker, app := s.Worker(set.Node), s.Application(set.Application); {
	case app != nil && app.User != set.User: // as after a restore
		return fmt.Sprintf("keeps them for user %q; an administrator of queue %s hands them over by applying the file again", set.User, set.Queue)
	case worker == nil:
		return "is no longer in the cluster; bring that node back, " + giveUp
	case worker.SilentSince != 0:
		return "is silent; wait for that node, " + giveUp
	case set.IsFrozen():
		return "is passing them to node " + set.Move.Node
	}
	for _, v := range set.Volumes {
		if v.Missing {
			return fmt.Sprintf("no longer has work/volumes/%s/data/%s in its data directory; put that back, %s", set.Dir(), v.Dir(), giveUp)
		} else if v.IsOverSize() {
			return fmt.Sprintf("has %s in volume %s, over its size of %s; raise size", v.Used, v.Name, v.Size)
		}
	}
	return ""
}

// mayAttach reports whether a new container of the index may have its volumes.
func (s *State) mayAttach(app *structs.Application, need structs.Need, index int) bool {
	set := s.VolumeSet(app.Name, index)
	return len(need.Volumes) == 0 || set == nil || s.userOf(set) == nil && s.TroubleWith(set) == ""
}

// attachVolumes records the volumes that an index lacks, and returns the directory of its set.
func attachVolumes(tx *tx, app *structs.Application, wanted []structs.Volume, index int, node string) string {
	if len(wanted) == 0 {
		return ""
	}
	set := volumeSets.edit(tx, pinKey(app.Name, index))
	if set == nil {
		set = &structs.VolumeSet{Application: app.Name, Index: index, VolumeCopy: structs.VolumeCopy{Node: node, Generation: int64(tx.now)}}
	}
	set.Queue, set.User = app.Queue, app.User
	for _, v := range wanted {
		if _, exists := set.Volume(v.Name); !exists {
			set.Volumes = append(slices.Clip(set.Volumes), structs.StoredVolume{Name: v.Name, Serial: int64(tx.index), Size: v.Size})
			abortMove(tx, set, "") // it may have too little room, and begins again
		}
	}
	putSet(tx, set)
	return set.Dir()
}

// handOverVolumes is for a submission, whose caller has the right to the sets.
func handOverVolumes(tx *tx, app *structs.Application) error {
	for _, set := range tx.VolumeSets(app.Name) {
		set = new(*set)
		set.Queue, set.User = app.Queue, app.User
		volumeSets.put(tx, set)
	}
	return followRevision(tx, app)
}

// followRevision gives the sets that are an application's own the sizes and constraints of its current revision.
// It fails if a node lacks the room, which a rollback overlooks.
func followRevision(tx *tx, app *structs.Application) (tooLarge error) {
	revision := tx.revision(app.Name, app.Revision)
	for _, set := range tx.VolumeSets(app.Name) {
		if set.User != app.User {
			continue
		}
		worker, before := tx.Worker(set.Node), set
		set = new(*set)
		set.Volumes = slices.Clone(set.Volumes)
		set.Misplaced = worker != nil && !revision.Admits(worker)
		for _, v := range revision.Template.Volumes {
			if i := slices.IndexFunc(set.Volumes, func(stored structs.StoredVolume) bool { return stored.Name == v.Name }); i >= 0 {
				set.Volumes[i].Size = v.Size
			}
		}
		was, _ := before.Room()
		if is, _ := set.Room(); is > was && worker != nil && !worker.HasDisk(is-was) {
			tooLarge = structs.Errorf(structs.Invalid, "%s %q: the volumes %s would reserve %s more, and node %s has %s left to reserve; ask for less, or first `muster volume move %[3]s`",
				app.Kind, app.Name, set.Name(), is-was, set.Node, worker.FreeDisk())
		}
		putSet(tx, set)
	}
	return tooLarge
}

// CreateVolume records a volume before any container has had it, so that it can be imported to.
var CreateVolume = newCommand(102, "create a volume", structs.Format2, func(tx *tx, in *wire.VolumeChange) (structs.None, error) {
	app, err := editApplication(tx, in.Name.Application)
	if err != nil {
		return structs.None{}, err
	}
	need := tx.Need(app, app.Revision)
	need.Volumes = slices.DeleteFunc(slices.Clone(need.Volumes), func(v structs.Volume) bool { return v.Name != in.Name.Volume })
	if len(need.Volumes) == 0 || in.Name.Index == nil || *in.Name.Index >= structs.MaxCount {
		return structs.None{}, structs.Errorf(structs.Invalid, `%s is not an index and a volume of %s %q; declare the volume there, and name it as in "db/0/data"`, in.Name, app.Kind, app.Name)
	}
	if in.Node != "" && tx.Worker(in.Node) == nil {
		return structs.None{}, tx.noSuchWorker(in.Node)
	}
	need = tx.NeedAt(app, need, *in.Name.Index)
	if in.Node != "" && need.Node != "" && structs.Fold(in.Node) != structs.Fold(need.Node) {
		return structs.None{}, structs.Errorf(structs.Conflict, "the data of that index is on node %s, not %s; leave the node out", need.Node, in.Node)
	}
	node := need.Node
	if node == "" || need.VolumeDisk > 0 {
		need.Node = cmp.Or(need.Node, in.Node)
		worker, why := tx.pickWorker(app, need, nil)
		if worker == nil {
			return structs.None{}, structs.Errorf(structs.Conflict, "no node can take volume %s: %s", in.Name, why)
		}
		node = worker.Node
	}
	attachVolumes(tx, app, need.Volumes, *in.Name.Index, node)
	return structs.None{}, nil
})

// DeleteVolumes is the only way in which a volume's last copy goes. It returns those that it has deleted.
var DeleteVolumes = newCommand(103, "delete volumes", structs.Format2, func(tx *tx, in *wire.VolumeChange) (deleted []view.VolumeStatus, _ error) {
	for _, set := range tx.VolumeSets(in.Name.Application) {
		kept := slices.DeleteFunc(slices.Clone(set.Volumes), func(v structs.StoredVolume) bool { return in.Name.Includes(set, v) })
		if len(kept) == len(set.Volumes) {
			continue
		}
		deleted = append(deleted, slices.DeleteFunc(tx.statusesOf(set), func(v view.VolumeStatus) bool { return in.Name.Volume != "" && v.Name != in.Name.Volume })...)
		if err := evictUser(tx, set, in); err != nil {
			return nil, err
		}
		keepOnly(tx, volumeSets.edit(tx, volumeSets.key(set)), kept)
	}
	if len(deleted) == 0 {
		return nil, structs.NoSuchVolume(in.Name)
	}
	return deleted, nil
})

// evictUser ends the container that has a volume which is to be deleted, or refuses.
func evictUser(tx *tx, set *structs.VolumeSet, in *wire.VolumeChange) error {
	worker, c := tx.Worker(set.Node), tx.userOf(set)
	if c != nil && in.Name.Volume != "" && c.Revision != 0 &&
		!slices.ContainsFunc(tx.TemplateOf(c).Volumes, func(v structs.Volume) bool { return v.Name == in.Name.Volume }) {
		c = nil
	}
	switch isAway := worker == nil || worker.SilentSince != 0; {
	case isAway && !in.Force:
		return structs.Errorf(structs.Conflict, "the volumes %s are on node %s, which does not answer; wait for it, or give up their data with -force", set.Name(), set.Node)
	case c == nil:
	case !in.Force:
		return structs.Errorf(structs.Conflict, "the volumes %s are in use by %s; stop %s or scale it down first, or end that container with -force", set.Name(), c.ID, set.Application)
	case isAway:
		lose(tx, new(*c), "its volume was deleted while node "+c.Node+" was silent")
	default:
		drain(tx, new(*c), structs.Drain{Reason: "its volume was deleted", Force: true})
	}
	return nil
}

func keepOnly(tx *tx, set *structs.VolumeSet, kept []structs.StoredVolume) {
	stored := tx.VolumeSet(set.Application, set.Index)
	abortMove(tx, set, "")
	if len(kept) == 0 {
		dropFormer(tx, set)
		orderRemoval(tx, set.Node, set.Dir())
		volumeSets.remove(tx, stored)
		recountVolumeDisk(tx, stored)
		return
	}
	for _, v := range set.Volumes {
		if !slices.Contains(kept, v) {
			orderRemoval(tx, set.Node, path.Join(set.Dir(), v.Dir())) // in a former copy, it goes with the rest
		}
	}
	set.Volumes = kept
	putSet(tx, set)
}

// orderRemoval keeps the order for a node that has left too, which would otherwise bring the volume back with it.
func orderRemoval(tx *tx, node, dir string) {
	volumeRemovals.put(tx, &structs.VolumeRemoval{Node: node, Dir: dir})
}

// Volumes lists those that a query selects, by name.
func (s *State) Volumes(q *wire.VolumeQuery) (all []view.VolumeStatus) {
	for _, set := range s.VolumeSets(q.Application) {
		all = append(all, s.statusesOf(set)...)
	}
	return all
}

func (s *State) statusesOf(set *structs.VolumeSet) []view.VolumeStatus {
	status := view.VolumeStatus{Application: set.Application, Index: set.Index, Queue: set.Queue, Node: set.Node, Moving: s.describeMove(set)}
	if c := s.userOf(set); c != nil {
		status.Container = c.ID
	}
	if trouble := s.TroubleWith(set); trouble != "" && !set.IsFrozen() {
		status.Trouble = "node " + set.Node + " " + trouble
	}
	if f := set.Failure; f != nil {
		status.MoveFailure = fmt.Sprintf("the move to node %s failed: %s", f.Node, f.Reason)
	}
	return structs.Each(set.Volumes, func(v structs.StoredVolume) view.VolumeStatus {
		status.Name, status.Size, status.Used = v.Name, v.Size, v.Used
		return status
	})
}

// keepVolumes carries over a restore where the volumes are. Only another cluster's backup knows of any that this one does not.
func keepVolumes(tx *tx, present *State, sameCluster bool) {
	for _, set := range tx.VolumeSets("") {
		if set.Move != nil {
			freeMoveLease(tx, set.Move)
		}
		volumeSets.remove(tx, set)
		if set = new(*set); !sameCluster {
			set.Move, set.Former, set.Presumed = nil, nil, true
			volumeSets.put(tx, set)
		}
	}
	for _, r := range volumeRemovals.list(tx.State, "") {
		volumeRemovals.remove(tx, r)
	}
	for _, r := range volumeRemovals.list(present, "") {
		orderRemoval(tx, r.Node, r.Dir)
	}
	for _, set := range present.VolumeSets("") {
		if set = new(*set); set.Move != nil { // its lease was of the other state, so it begins again
			orderRemoval(tx, set.Move.Node, set.DirOf(set.Move.VolumeCopy))
		}
		set.Move, set.Misplaced = nil, false
		volumeSets.put(tx, set)
	}
}

// volumeWarnings is for a plan that renames or drops a volume, or has one move.
func (s *State) volumeWarnings(app *structs.Application, declared []structs.Volume) (warnings []string) {
	for set := range volumeSets.scan(s, under(app.Name)) {
		for _, v := range set.Volumes {
			if !slices.ContainsFunc(declared, func(d structs.Volume) bool { return d.Name == v.Name }) {
				warnings = append(warnings, fmt.Sprintf("volume %q is not declared, so no container would see its data; that stays until `muster volume delete`", v.Name))
			}
		}
		if set.Misplaced {
			warnings = append(warnings, fmt.Sprintf("the volumes on node %s would move, since the constraints leave it out", set.Node))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(warnings)))
}
