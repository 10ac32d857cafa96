package datadir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces a private file, so that a crash leaves either the old one or the new.
func WriteFile(path string, data []byte) error {
	return WriteWith(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteWith is WriteFile for what write produces. If that fails, the old file stays.
func WriteWith(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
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

// Probe shows whether a file can be made and written. It does not sync, which would delay a server's log.
func Probe(path string) error {
	if err := os.WriteFile(path, []byte{0}, 0o600); err != nil {
		return err
	}
	return os.Remove(path)
}
