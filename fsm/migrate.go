package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// migrate brings the records of an earlier format up to the cluster's. It runs when the format rises, and when an older snapshot is restored.
func migrate(tx *tx, from int) {
	if from < structs.Format2 && tx.Format() >= structs.Format2 {
		migrateMounts(tx)
		tx.touch(AllQueues) // they now share counted resources too
		for c := range containers.scan(tx.State, "") {
			if c.Drain != nil && !c.Ended() {
				tx.touch(ConnectTopic(c.Application)) // upstreams now avoid it
			}
		}
	}
}

// migrateMounts restarts nothing. A fleet that can have several containers, or that shares a path with
// another application now, goes on sharing. Any other becomes the one writer of its paths, where it is.
func migrateMounts(tx *tx) {
	sharers := tx.sharersOfPaths()
	for _, app := range tx.Applications() {
		spec := tx.specOf(app)
		if spec.Count = &app.Count; spec.MayHaveSeveral() || app.Kind == structs.Fleet && sharers[app.Name] {
			shareMounts(tx, new(*app))
		}
		for _, c := range tx.LiveContainers(app.Name) {
			leaseWrites(tx, app, new(*c))
		}
		if need := tx.Need(app, app.Revision); IsPinned(app, need) {
			pinWhereLastRun(tx, app, need)
		}
	}
}

// sharersOfPaths returns the applications with a container that writes where another application's does.
func (s *State) sharersOfPaths() map[string]bool {
	sharers := map[string]bool{}
	for w := range workers.scan(s, "") {
		var writes structs.Writes
		for _, c := range s.liveOn(w.Node) {
			if template := s.TemplateOf(c); template != nil {
				writes = append(writes, template.Writes(s.Application(c.Application))...)
			}
		}
		for _, write := range writes {
			if slices.ContainsFunc(writes, func(other structs.Write) bool { return other.Application != write.Application && other.Excludes(write) }) {
				sharers[write.Application] = true
			}
		}
	}
	return sharers
}

func shareMounts(tx *tx, fleet *structs.Application) {
	for _, r := range revisions.list(tx.State, under(fleet.Name)) {
		if !slices.ContainsFunc(r.Template.Mounts, structs.Mount.SharingUnsaid) {
			continue
		}
		r = new(*r)
		r.Template.Mounts = slices.Clone(r.Template.Mounts)
		for i, mount := range r.Template.Mounts {
			if mount.SharingUnsaid() {
				r.Template.Mounts[i].Shared = new(true)
			}
		}
		if revisions.put(tx, r); r.Number == fleet.Revision {
			note(tx, fleet, "its writable mounts now say shared = true; add that to its file")
			fleet.SpecIndex = tx.index
			applications.put(tx, fleet)
		}
	}
}

func leaseWrites(tx *tx, app *structs.Application, c *structs.Container) {
	if template := tx.TemplateOf(c); template != nil && len(template.Writes(app)) > 0 {
		c.Writes = template.Writes(app)
		worker := workers.edit(tx, structs.Fold(c.Node))
		worker.Take(structs.Lease{Writes: c.Writes})
		workers.put(tx, worker)
		containers.put(tx, c)
	}
}
