package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Volume is a directory of the node that a container has at the path which its template gives.
type Volume struct {
	structs.Volume
	Source string `codec:"source"`
	// HasImageIDs is set if its files' owners are those of an image, and not the machine's.
	HasImageIDs bool `codec:"has_image_ids,omitempty"`
}

// VolumeOwner returns who is to have the container's volumes, and below which uid an owner may stay.
// An image's root can give away what it needs to, and its entry point often has.
func (s *Spec) VolumeOwner() (uid, gid, keptBelow int) {
	switch {
	case s.Image != nil && s.Image.User.UID == 0:
		return 0, s.Image.User.GID, SubIDCount
	case s.Image != nil:
		return s.Image.User.UID, s.Image.User.GID, 0
	case s.Account != nil:
		return s.Account.UID, s.Account.GID, 0
	}
	return os.Geteuid(), os.Getegid(), 0
}

// SetVolumes gives a program and its tasks their volumes.
func (s *Spec) SetVolumes(t *structs.Template, sources []string, tasks []*Spec) {
	for i, v := range t.Volumes {
		s.Volumes = append(s.Volumes, Volume{Volume: v, Source: sources[i], HasImageIDs: s.Image != nil})
	}
	for _, task := range tasks {
		task.Volumes = s.Volumes
	}
}

// linksVolumes is true for a program that runs as the agent does, and so may have no right to mount.
func (s *Spec) linksVolumes() bool { return s.Account == nil }

// MakeVolumePaths readies a home, before anything has run there, for the volumes that are to be in it.
func (s *Spec) MakeVolumePaths(home string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, v := range s.Volumes {
		inHome, isInHome := strings.CutPrefix(v.PathInImage(), structs.ImageHome+"/")
		switch {
		case !isInHome:
		case s.linksVolumes():
			err = cmp.Or(root.MkdirAll(path.Dir(inHome), 0o755), root.Symlink(v.Source, inHome))
		default:
			err = root.MkdirAll(inHome, 0o755)
		}
		if err != nil {
			return fmt.Errorf("volume %q: %w", v.Name, err)
		}
	}
	return nil
}
