package compose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/muster-cluster/muster/structs"
)

// covering returns the mount, volume or file that has taken a path or one above it, or "".
func (s *service) covering(target string) string { return structs.Roots(s.covered).Of(target) }

func (s *service) writeStorage() {
	s.keys.open("volumes")
	s.paragraph()
	order := make([]int, len(s.Volumes))
	for i := range order {
		order[i], s.Volumes[i].Target = i, path.Clean(s.Volumes[i].Target)
	}
	// What holds another comes before it.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Volumes[a].Target, s.Volumes[b].Target) })
	scratch := slices.Clone(s.Tmpfs)
	for _, i := range order {
		v, keys := s.Volumes[i], s.keys.item("volumes", i)
		keys.takeEach("type", "source", "target")
		if !v.ReadOnly {
			keys.take("read_only")
		}
		switch v.Type {
		case types.VolumeTypeBind:
			keys.take("read_only")
			keys.take("bind", "create_host_path") // the warning says that the path must exist
			s.writeMount(v.Target, v.Source, v.ReadOnly)
		case types.VolumeTypeVolume:
			keys.open("volume")
			s.writeVolume(v)
		case types.VolumeTypeTmpfs:
			keys.open("tmpfs")
			scratch = append(scratch, v.Target)
		default:
			keys.take()
			s.drop("volumes", fmt.Sprintf("%s is of the type %q", v.Target, v.Type))
		}
	}
	s.writeScratch(scratch)
}

func (s *service) writeMount(target, source string, readOnly bool) {
	s.covered = append(s.covered, target)
	source = path.Clean(source)
	s.warn("%s must exist on the node, under an -allow-path", source)
	s.nest("mount", target, func(b *block) {
		b.setText("source", source)
		if readOnly {
			b.set("read_only", "true")
		} else if s.GetScale() > 1 || s.deploy().Mode == "global" || s.all.writersOf(source) > 1 {
			b.set("shared", "true")
		}
	})
}

// writersOf counts the bind mounts that write a path, or one above or below it.
func (c *converter) writersOf(source string) (count int) {
	for _, s := range c.active {
		for _, v := range s.Volumes {
			if v.Type == types.VolumeTypeBind && !v.ReadOnly && (structs.Write{Path: source}).Excludes(structs.Write{Path: path.Clean(v.Source)}) {
				count++
			}
		}
	}
	return count
}

func (s *service) writeVolume(v types.ServiceVolumeConfig) {
	s.all.keys.open("volumes", v.Source)
	if outer := s.covering(v.Target); outer != "" {
		s.drop("volumes", fmt.Sprintf("%s lies within %s, and shows the files of that", v.Target, outer))
		return
	}
	var users []string
	for _, other := range s.all.active {
		for _, theirs := range other.Volumes {
			if v.Source != "" && theirs.Type == v.Type && theirs.Source == v.Source && (other != s || theirs.Target != v.Target) {
				users = append(users, other.Name)
			}
		}
	}
	if v.Source != "" && s.GetScale() > 1 {
		users = append(users, "its other containers")
	}
	if len(users) > 0 {
		s.warn("the volume %s is no longer shared with %s, since each has its own; to share files, give each a mount with shared = true, on one node",
			v.Source, strings.Join(slices.Compact(users), " and "))
	}
	s.covered = append(s.covered, v.Target)
	s.nest("volume", labelFor(s.volumeName(v), structs.Each(s.Volumes, s.volumeName)), func(b *block) { b.setText("path", v.Target) })
}

// volumeName goes by the path for a volume that has no name, or that the service mounts twice.
func (s *service) volumeName(v types.ServiceVolumeConfig) string {
	isTwin := func(other types.ServiceVolumeConfig) bool {
		return other.Source == v.Source && other.Target != v.Target
	}
	if v.Source == "" || slices.ContainsFunc(s.Volumes, isTwin) {
		return v.Source + v.Target
	}
	return v.Source
}

func (s *service) writeScratch(entries []string) {
	s.keys.take("tmpfs")
	var dirs []string
	for _, entry := range entries {
		dir, options, _ := strings.Cut(entry, ":")
		if dir = path.Clean(dir); s.covering(dir) != "" {
			s.drop("tmpfs", fmt.Sprintf("%s lies within %s, and shows the files of that", dir, s.covering(dir)))
			continue
		}
		if options != "" {
			s.drop("tmpfs", fmt.Sprintf("%s has no options, such as %s", dir, options))
		}
		dirs = append(dirs, dir)
	}
	if len(dirs) > 0 {
		s.warn("tmpfs becomes scratch, which goes with the container too, but is on disk and has the image's files and mode")
	}
	s.setList("scratch", dirs)
}
