package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Furnish puts a template's artifacts and then its files into a directory that no container can reach yet.
// They are copies, so a container that changes one spoils nothing for the next.
func (f Fetcher) Furnish(ctx context.Context, holder string, t *structs.Template, dir string) error {
	home, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, a := range t.Artifacts {
		source, err := f.Fetch(ctx, holder, a)
		if err != nil {
			return err
		}
		if err := copyTree(ctx, source, home, a.Path); err != nil {
			return fmt.Errorf("artifact %q: %w", a.Path, err)
		}
	}
	for _, file := range t.Files {
		mode := fs.FileMode(0o600)
		if file.Executable {
			mode = 0o700
		}
		if err := write(home, file.Path, mode, strings.NewReader(t.ContentOf(file))); err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
	}
	return nil
}

func copyTree(ctx context.Context, source string, home *os.Root, target string) error {
	return filepath.Walk(source, func(path string, info fs.FileInfo, err error) error {
		name := filepath.Join(target, strings.TrimPrefix(path, source))
		switch err := cmp.Or(err, ctx.Err()); {
		case err != nil:
			return err
		case info.IsDir():
			return home.MkdirAll(name, 0o755)
		case info.Mode()&fs.ModeSymlink != 0:
			link, err := os.Readlink(path)
			return cmp.Or(err, vacate(home, name), home.Symlink(link, name))
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return cmp.Or(write(home, name, info.Mode(), file), home.Chtimes(name, info.ModTime(), info.ModTime()))
	})
}

// vacate makes room for a file, in place of any that an earlier artifact left.
func vacate(home *os.Root, name string) error {
	if err := home.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return home.MkdirAll(filepath.Dir(name), 0o755)
}

func write(home *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := vacate(home, name); err != nil {
		return err
	}
	file, err := home.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
