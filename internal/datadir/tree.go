package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree is os.RemoveAll for a tree in which a program has left read-only directories.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// RemoveAll reports any that stay so.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && os.Geteuid() != 0 {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
