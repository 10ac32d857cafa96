package artifact

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Populate puts a template's artifacts and then its files into a directory that no container can reach yet.
// They are copies, or links that it cannot write to, so a container spoils nothing for the next.
func (f Fetcher) Populate(ctx context.Context, holder string, t *structs.Template, dir string) error {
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
		// Hadoop's programs expect their resources to be read-only. Any other may change its own.
		if err := copyTree(ctx, source, home, a.Path, f.MayLink && a.Stamp != nil); err != nil {
			return fmt.Errorf("artifact %q: %w", a.Path, err)
		}
	}
	for _, file := range t.Files {
		if file.IsInImage() {
			continue
		}
		if file.Link != "" {
			err = cmp.Or(home.MkdirAll(filepath.Dir(file.Path), 0o755), vacate(home, file.Path), home.Symlink(file.Link, file.Path))
		} else {
			err = write(home, file.Path, t.ModeOf(file), strings.NewReader(t.ContentOf(file)))
		}
		if err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
	}
	return nil
}

func copyTree(ctx context.Context, source string, home *os.Root, target string, mayLink bool) error {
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
		case mayLink && hardLink(home, name, path) == nil: // it fails across file systems, and at their limit of links
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return cmp.Or(write(home, name, info.Mode(), file), home.Chtimes(name, info.ModTime(), info.ModTime()))
	})
}

// hardLink goes by way of the top of the home, so that it follows no symbolic link that an earlier artifact left.
func hardLink(home *os.Root, name, source string) error {
	if err := vacate(home, name); err != nil {
		return err
	}
	passing := rand.Text()
	if err := os.Link(source, filepath.Join(home.Name(), passing)); err != nil {
		return err
	}
	if err := home.Rename(passing, name); err != nil {
		return errors.Join(err, home.Remove(passing))
	}
	return nil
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
	return errors.Join(err, file.Chmod(mode.Perm()), file.Close()) // whatever the umask
}
