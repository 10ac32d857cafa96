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
		return Field{"mount"}.Refuse("there are %d mounts; the limit is %d", len(t.Mounts), MaxMounts)
	}
	for i, mount := range t.Mounts {
		switch {
		case !isAbsolute(mount.Target) || mount.Target == "/":
			return Field{"mount", mount.Target}.Refuse(`give the full path in the image, such as "/data"`)
		case slices.ContainsFunc(t.Mounts[:i], func(m Mount) bool { return m.Target == mount.Target }):
			return Field{"mount", mount.Target}.Refuse("two mounts have this path; remove one")
		case !isAbsolute(mount.Source):
			return Field{"mount", mount.Target, "source"}.Refuse(`give the full path on the node, without ".." or a final "/", such as "/srv/data"`)
		case mount.ReadOnly && mount.Shared != nil:
			return Field{"mount", mount.Target, "shared"}.Refuse("any number of containers may read a path, so a read_only mount takes no shared; remove it")
		}
	}
	return nil
}

// MayHaveSeveral reports whether the spec is of a fleet that can have more than one container.
func (s *Spec) MayHaveSeveral() bool {
	return s.Kind == Fleet && (s.EveryNode || s.Buffer != nil || s.Count != nil && *s.Count > 1)
}

// CheckSharing refuses a fleet of several containers that leaves it to chance whether they share a directory.
// It is apart from Normalize, since a cluster of format 1 cannot be told.
func (s *Spec) CheckSharing() error {
	if i := slices.IndexFunc(s.Template.Mounts, Mount.SharingUnsaid); i >= 0 && s.MayHaveSeveral() {
		m := s.Template.Mounts[i]
		return Field{"mount", m.Target}.Refuse("a fleet of several containers must say who may write %s: add shared = false "+
			"for one container on each node, which then stays with its data, or shared = true for any number, or read_only = true", m.Source)
	}
	return s.validateSolePace()
}

// validateSolePace refuses a rollout that only a second writer could carry out.
func (s *Spec) validateSolePace() error {
	if s.Kind == Fleet && s.Update.Strategy != Recreate && s.Update.Unavailable.isZero() &&
		s.Template.Writes(&Application{Kind: Fleet}).Exclusive() {
		return Field{"update", "unavailable"}.Refuse("a container must end before the next gets its mount, so none unavailable replaces nothing; raise it, or give the mount shared = true")
	}
	return nil
}
