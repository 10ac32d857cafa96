// Package atomicfile replaces a file in one step, so that a reader finds the old content or the new.
//
// It is not google/renameio, which does not build for Windows, syncs no directory, and cannot leave out the sync.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces a private file, which is on disk when it returns.
func WriteFile(path string, data []byte) error {
	return Write(path, 0o600, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write is WriteFile for what write produces. If that fails, the old file stays.
func Write(path string, mode os.FileMode, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil && mode != 0o600 { // some file systems refuse any change of mode
		err = file.Chmod(mode)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		defer dir.Close()
		_ = dir.Sync() // not every system can sync a directory
	}
	return nil
}

// WriteUnsynced is WriteFile for a file that has one writer, and has to outlive processes but not the machine.
func WriteUnsynced(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
