package structs

import "slices"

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
	return !w.SharesWith(other) && (Roots{w.Path}.Of(other.Path) != "" || Roots{other.Path}.Of(w.Path) != "")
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
