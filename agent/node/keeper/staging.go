package keeper

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
)

func (s Store) staging(id string) string { return filepath.Join(s.dir, stagingName, id) }

// Stage has populate fill a directory that no container can reach. When the
// container starts, the keeper makes that its home. The owner is given all but hard links.
func (s Store) Stage(id string, owner *Account, populate func(dir string) error) error {
	if err := checkID(id); err != nil {
		return err
	}
	dir := s.staging(id)
	if err := cmp.Or(removeTree(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	err := populate(dir)
	if err == nil && owner != nil {
		err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return cmp.Or(err, owner.take(path))
		})
	}
	if err != nil {
		_ = removeTree(dir) // or it goes with the container's other files
	}
	return err
}

// ClearStaging removes what an earlier run of the agent prepared and never started.
func (s Store) ClearStaging() error { return removeTree(s.path(stagingName)) }
