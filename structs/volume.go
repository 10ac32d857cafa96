package structs

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limits of a template's volumes.
const (
	MaxVolumes = 16
	MaxScratch = 32
)

// Volume is a directory that each index keeps, whatever becomes of its containers.
type Volume struct {
	Name string `codec:"name"`
	// Path is a full path in the image, or one within the home.
	Path string `codec:"path"`
	// Size, if set, is reserved for it, and is its limit.
	Size Bytes `codec:"size,omitempty" json:"SizeBytes,omitempty"`
}

// PathInImage returns where a container that has an image finds the volume.
func (v Volume) PathInImage() string {
	if path.IsAbs(v.Path) {
		return v.Path
	}
	return path.Join(ImageHome, v.Path)
}

// trimVolumePaths takes "/data/" for "/data".
func (t *Template) trimVolumePaths() {
	for i, v := range t.Volumes {
		t.Volumes[i].Path = strings.TrimSuffix(v.Path, "/")
	}
	for i, dir := range t.Scratch {
		t.Scratch[i] = strings.TrimSuffix(dir, "/")
	}
}

func (t *Template) validateVolumes() error {
	if len(t.Volumes) > MaxVolumes {
		return FieldPath{"volume"}.Refuse("there are %d volumes; the limit is %d", len(t.Volumes), MaxVolumes)
	}
	for i, v := range t.Volumes {
		if err := t.validateVolume(v, t.Volumes[:i]); err != nil {
			return err
		}
	}
	if len(t.Scratch) > MaxScratch {
		return FieldPath{"scratch"}.Refuse("there are %d paths; the limit is %d", len(t.Scratch), MaxScratch)
	}
	for _, dir := range t.Scratch {
		switch {
		case !slices.ContainsFunc(t.Programs(), func(p *Template) bool { return p.Image != "" }):
			return FieldPath{"scratch"}.Refuse("this is for an image; remove it, or add image")
		case !isAbsolute(dir) || len(dir) > MaxPathBytes:
			return FieldPath{"scratch"}.Refuse(`%.200q is not a full path in the image, such as "/var/cache"`, dir)
		case t.keptPaths().Of(dir) != "":
			return FieldPath{"scratch"}.Refuse("%s is kept by the volume or mount on %s; remove one of the two", dir, t.keptPaths().Of(dir))
		}
	}
	return nil
}

func (t *Template) validateVolume(v Volume, earlier []Volume) error {
	at, inImage := FieldPath{"volume", v.Name, "path"}, v.PathInImage()
	overlaps := func(other string) bool { return holds(other, inImage) || holds(inImage, other) }
	switch {
	case !partName.MatchString(v.Name):
		return at[:2].Refuse("%q cannot name a volume; %s", v.Name, partNameRule)
	case slices.ContainsFunc(earlier, func(other Volume) bool { return other.Name == v.Name }):
		return at[:2].Refuse("two volumes have this name; rename one")
	case v.Size != 0 && (v.Size < MiB || v.Size > MaxMemory):
		return FieldPath{"volume", v.Name, "size"}.Refuse("%d bytes is outside %s to %s", v.Size, MiB, MaxMemory)
	case t.Image == "" && (!isWithinHome(v.Path) || v.Path == "."):
		return at.Refuse(`without an image, give a path within the container's home, such as "data"`)
	case !isWithinHome(v.Path) && !isAbsolute(v.Path) || inImage == "/" || inImage == ImageHome || len(v.Path) > MaxPathBytes:
		return at.Refuse(`give a full path in the image, such as "/var/lib/data", or one within the home, such as "data"`)
	case Roots{"/dev", "/proc", "/sys"}.Of(inImage) != "":
		return at.Refuse("%s is the kernel's; pick another path", v.Path)
	case slices.ContainsFunc(earlier, func(other Volume) bool { return overlaps(other.PathInImage()) }):
		return at.Refuse("it overlaps another volume; give each a path of its own")
	case slices.ContainsFunc(t.Mounts, func(m Mount) bool { return holds(m.Target, inImage) }):
		return at.Refuse("it is within a mount; pick a path outside that")
	}
	for _, file := range slices.Concat(Each(t.allFiles(), func(f File) string { return f.Path }), Each(t.Artifacts, func(a Artifact) string { return a.Path })) {
		if holds(inImage, Volume{Path: file}.PathInImage()) {
			return at.Refuse("it would hide the file or artifact %q; put that elsewhere, and have an init step copy it", file)
		}
	}
	return nil
}

func (t *Template) keptPaths() Roots {
	return slices.Concat(Each(t.Volumes, Volume.PathInImage), Each(t.Mounts, func(m Mount) string { return m.Target }))
}

// CheckCovered refuses a fleet that leaves unsaid what becomes of a directory in which its image expects to keep data.
func (t *Template) CheckCovered(declared iter.Seq[string]) error {
	covered := append(t.keptPaths(), t.Scratch...)
	for _, dir := range slices.Sorted(declared) {
		if dir = path.Join("/", dir); covered.Of(dir) != "" {
			continue
		}
		name := "data"
		for n := 2; slices.ContainsFunc(t.Volumes, func(v Volume) bool { return v.Name == name }); n++ {
			name = "data" + strconv.Itoa(n)
		}
		return FieldPath{"image"}.Refuse("%s keeps data in %s, which would be lost with each container; add `volume %q { path = %[2]q }` to keep it, or `scratch = %[4]s` if it need not last",
			t.Image, dir, name, strings.ReplaceAll(fmt.Sprintf("%q", append(slices.Clip(t.Scratch), dir)), `" "`, `", "`))
	}
	return nil
}

func (s *Spec) validateVolumeUse() error {
	switch {
	case len(s.Template.Volumes) == 0:
	case s.EveryNode:
		return FieldPath{"every_node"}.Refuse("a volume belongs to an index, and such a fleet has none that lasts; use a mount for what each node keeps")
	case !s.Update.Surge.isZero():
		return FieldPath{"update", "surge"}.Refuse("a container must end before the next gets its volume, so remove surge")
	}
	return nil
}
