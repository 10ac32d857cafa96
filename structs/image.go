package structs

import (
	"cmp"
	"regexp"
	"strings"
)

// imageName is loose. The leader parses the name fully when it pins it.
var imageName = regexp.MustCompile(`^[A-Za-z0-9\[][A-Za-z0-9\[\]._:/-]*$`)

// ImageArchive returns the path of the image if it is an archive on the node, and the image ID that it must have, if any.
func (t *Template) ImageArchive() (path, id string, ok bool) {
	if t.Image == "" {
		return "", "", false
	}
	name, id, _ := strings.Cut(t.Image, "@")
	path, ok = FilePath(name)
	return path, id, ok
}

func (t *Template) validateImage() error {
	if t.Image == "" {
		if name := t.imageSetting(); name != "" {
			return FieldPath{name}.Refuse("this is for an image; remove it, or add image")
		}
		return nil
	}
	name, digest, pinned := strings.Cut(t.Image, "@")
	switch _, _, isArchive := t.ImageArchive(); {
	case !isArchive && (len(name) > MaxNameBytes || !imageName.MatchString(name) || strings.Contains(name, "://")):
		return FieldPath{"image"}.Refuse(`write a name such as "registry.example.com/web:1.2", or an archive such as "file:///srv/web.tar"`)
	case pinned && !sha256Digest.MatchString(digest):
		return FieldPath{"image"}.Refuse(`after "@", write "sha256:" and 64 digits`)
	case isArchive && t.ImageAuthKV != "":
		return FieldPath{"image_auth_kv"}.Refuse("an archive takes no credentials; remove them")
	}
	return cmp.Or(t.validateMounts(), t.validateCapabilities())
}

// imageSetting names a setting in use that only an image can have, or returns "".
func (t *Template) imageSetting() string {
	switch {
	case len(t.Entrypoint) > 0:
		return "entrypoint"
	case t.ImageAuthKV != "":
		return "image_auth_kv"
	case len(t.Mounts) > 0:
		return "mount"
	case len(t.Capabilities) > 0:
		return "capabilities"
	}
	return ""
}

// ImageHome is where a container that has an image finds its home.
const ImageHome = "/muster"

// mountOver returns the directory of an image that something is mounted on, if it holds the path.
func (t *Template) mountOver(path string) string {
	return append(Roots{ImageHome, "/dev", "/proc", "/sys"}, Each(t.Mounts, func(m Mount) string { return m.Target })...).Of(path)
}
