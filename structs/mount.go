package structs

import "slices"

// MaxMounts bounds a template's mounts.
const MaxMounts = 32

// Mount shows a path of the node inside an image.
type Mount struct {
	Target   string `codec:"target"`
	Source   string `codec:"source"`
	ReadOnly bool   `codec:"read_only,omitempty" json:",omitempty"`
	// Shared says whether other containers may write the source meanwhile. Left nil, a job's may and a fleet's may not.
	Shared *bool `codec:"shared,omitempty" json:",omitempty" since:"2" feature:"-"`
}

// SharingUnsaid reports whether the mount is writable, and leaves out whether it is shared.
func (m Mount) SharingUnsaid() bool { return !m.ReadOnly && m.Shared == nil }

// Writes returns the paths of its node that a container of the application writes.
func (t *Template) Writes(app *Application) (writes Writes) {
	for _, m := range t.Mounts {
		write := Write{Path: m.Source, Application: app.Name}
		switch {
		case m.ReadOnly:
			continue
		case app.Kind != Fleet && (m.Shared == nil || *m.Shared):
			write.Sharing = SharedByIndex
		case m.Shared != nil && *m.Shared:
			write.Sharing = SharedByAll
		}
		writes = append(writes, write)
	}
	return writes
}

func (t *Template) validateMounts() error {
	if len(t.Mounts) > MaxMounts {
		return FieldPath{"mount"}.Refuse("there are %d mounts; the limit is %d", len(t.Mounts), MaxMounts)
	}
	for i, mount := range t.Mounts {
		switch {
		case !isAbsolute(mount.Target) || mount.Target == "/":
			return FieldPath{"mount", mount.Target}.Refuse(`give the full path in the image, such as "/data"`)
		case slices.ContainsFunc(t.Mounts[:i], func(m Mount) bool { return m.Target == mount.Target }):
			return FieldPath{"mount", mount.Target}.Refuse("two mounts have this path; remove one")
		case !isAbsolute(mount.Source):
			return FieldPath{"mount", mount.Target, "source"}.Refuse(`give the full path on the node, without ".." or a final "/", such as "/srv/data"`)
		case mount.ReadOnly && mount.Shared != nil:
			return FieldPath{"mount", mount.Target, "shared"}.Refuse("any number of containers may read a path, so a read_only mount takes no shared; remove it")
		}
	}
	return nil
}

// MayHaveSeveral reports whether the spec is of a fleet that can have more than one container.
func (s *Spec) MayHaveSeveral() bool {
	return s.Kind == Fleet && (s.EveryNode || s.Buffer != nil || s.Autoscale != nil && s.Autoscale.Max > 1 || s.Count != nil && *s.Count > 1)
}

// CheckSharing refuses a fleet of several containers that leaves it to chance whether they share a directory.
// It is apart from Normalize, since a cluster of format 1 cannot be told.
func (s *Spec) CheckSharing() error {
	if i := slices.IndexFunc(s.Template.Mounts, Mount.SharingUnsaid); i >= 0 && s.MayHaveSeveral() {
		m := s.Template.Mounts[i]
		return FieldPath{"mount", m.Target}.Refuse("a fleet of several containers must say who may write %s: add shared = false "+
			"for one container on each node, which then stays with its data, or shared = true for any number, or read_only = true", m.Source)
	}
	return s.validateSolePace()
}

// validateSolePace refuses a rollout that only a second writer could carry out.
func (s *Spec) validateSolePace() error {
	if s.Kind == Fleet && s.Update.Strategy != Recreate && s.Update.Unavailable.isZero() &&
		s.Template.Writes(&Application{Kind: Fleet}).Exclusive() {
		return FieldPath{"update", "unavailable"}.Refuse("a container must end before the next gets its mount, so none unavailable replaces nothing; raise it, or give the mount shared = true")
	}
	return nil
}

// Sharing says who else may write a path while a container does.
type Sharing string

// The kinds of sharing.
const (
	Exclusive Sharing = ""
	// SharedByIndex lets in any other sharer but a second run of the same index of a job.
	SharedByIndex Sharing = "by index"
	SharedByAll   Sharing = "by all"
)

// Write is the right to write a path of a node, and all that is beneath it.
type Write struct {
	Path        string  `codec:"path"`
	Application string  `codec:"application"`
	Sharing     Sharing `codec:"sharing,omitempty" json:",omitempty"`
}

// SharesWith reports whether both let in another writer.
func (w Write) SharesWith(other Write) bool {
	return w.Sharing != Exclusive && other.Sharing != Exclusive
}

// Excludes reports whether two containers of one node cannot have these rights at once.
func (w Write) Excludes(other Write) bool {
	return !w.SharesWith(other) && w.overlaps(other)
}

// ExcludesAtSameIndex reports whether two runs of one index of a job cannot have these rights at once, though other indexes can.
func (w Write) ExcludesAtSameIndex(other Write) bool {
	return w.Sharing == SharedByIndex && w.Application == other.Application && w.overlaps(other)
}

func (w Write) overlaps(other Write) bool {
	return Roots{w.Path}.Of(other.Path) != "" || Roots{other.Path}.Of(w.Path) != ""
}

// Writes are those of one container.
type Writes []Write

// Exclusive reports whether any of them is.
func (ws Writes) Exclusive() bool { return ws.ExclusivePath() != "" }

// ExclusivePath returns the first path that has one writer, or "".
func (ws Writes) ExclusivePath() string {
	if i := slices.IndexFunc(ws, func(w Write) bool { return w.Sharing == Exclusive }); i >= 0 {
		return ws[i].Path
	}
	return ""
}

// Exclude reports whether any of them excludes the other.
func (ws Writes) Exclude(other Write) bool { return slices.ContainsFunc(ws, other.Excludes) }

// Writers counts the containers of a worker that have one Write.
type Writers struct {
	Write
	Count int `codec:"count"`
}

func inUse(held Write) Refusal {
	return Refusal("with " + held.Path + " in use by " + held.Application + " (read_only, or shared = true in both, would let it in)")
}

func (w *Worker) refusesWrites(wanted Writes) Refusal {
	for _, held := range w.Writers {
		if wanted.Exclude(held.Write) {
			return inUse(held.Write)
		}
	}
	return Fits
}

// countWriters leaves the old list alone, since copies of the worker share it.
func (w *Worker) countWriters(writes Writes, sign int) {
	if len(writes) == 0 {
		return
	}
	writers := slices.Clone(w.Writers)
	for _, write := range writes {
		i := slices.IndexFunc(writers, func(held Writers) bool { return held.Write == write })
		if i < 0 {
			i, writers = len(writers), append(writers, Writers{Write: write})
		}
		if writers[i].Count += sign; writers[i].Count == 0 {
			writers = slices.Delete(writers, i, i+1)
		}
	}
	if w.Writers = writers; len(writers) == 0 {
		w.Writers = nil
	}
}

// Pin keeps one index of a fleet on the node that has its data.
type Pin struct {
	Application string `codec:"application"`
	Index       int    `codec:"index"`
	Node        string `codec:"node"`
	Writes      Writes `codec:"writes"`
	// Container made the pin. If that never starts, there is no data.
	Container string `codec:"container"`
	// Moving is set once a person has applied a constraint that names other nodes. One that a rollback or a restore brings back is not their word.
	Moving bool `codec:"moving,omitempty"`
	RaftIndex
}

// Binds reports whether the pin holds for a need. p may be nil.
func (p *Pin) Binds(n Need) bool {
	return p != nil && n.Writes.Exclusive() && (!p.Moving || !p.IsLeftOutOf(n.Constraints))
}

// IsLeftOutOf reports whether the constraints name nodes, and not this one. Only that can move an index: it is a
// person's word on where the data is, while metadata may change by mistake, and not_in says only where it is not.
func (p *Pin) IsLeftOutOf(constraints []Constraint) bool {
	return slices.ContainsFunc(constraints, func(c Constraint) bool {
		return c.Key == NodeKey && len(c.In) > 0 && !c.MetBy(&Worker{Node: p.Node})
	})
}
