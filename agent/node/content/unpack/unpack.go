// Package unpack extracts archives that nobody vouches for.
//
// Every write goes through an os.Root, so nothing lands outside the directory. After
// a failure the directory is partly filled, and the caller removes it.
package unpack

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/muster-cluster/muster/structs"
)

// entryCost is charged against the limit for each entry, which bounds their number too.
const entryCost = 4096

// Unpacked is a layer's directory, and the list that Layer has returned for it.
type Unpacked struct {
	Dir     string
	Implied []string
}

// tree is a directory that is being filled.
type tree struct {
	root        *os.Root
	used, limit int64
	links       []string
}

// fill opens the directory for entries that take at most limit bytes.
func fill(dir string, limit int64, addAll func(*tree) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, limit: limit}
	if err := addAll(t); err != nil {
		return err
	}
	return t.checkLinks()
}

// checkLinks refuses relative links that leave the directory by way of each other. An absolute
// link means whatever it does where the container runs, so those are taken out meanwhile.
func (t *tree) checkLinks() error {
	absolute := map[string]string{}
	for _, link := range t.links {
		if target, _ := t.root.Readlink(link); path.IsAbs(target) { // a later entry may have replaced it
			if err := t.root.Remove(link); err != nil {
				return err
			}
			absolute[link] = target
		}
	}
	for _, link := range t.links {
		if _, err := t.root.Stat(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("link %q leaves its directory or cannot be followed: %w", link, err)
		}
	}
	for link, target := range absolute {
		if err := t.root.Symlink(target, link); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("entry %q leaves its directory", header.Name)
	}
	if err := t.charge(header.Size); err != nil {
		return err
	}
	if err := t.create(name, header, content); err != nil {
		return fmt.Errorf("entry %q: %w", header.Name, err)
	}
	return nil
}

func (t *tree) charge(size int64) error {
	if size < 0 || size > t.limit-t.used-entryCost {
		return fmt.Errorf("it unpacks to more than %s, the agent's -cache-size", structs.Bytes(t.limit))
	}
	t.used += size + entryCost
	return nil
}

// vacate has a later entry replace an earlier one, and not be written through it. Two directories merge.
func (t *tree) vacate(name string, header *tar.Header) error {
	if old, err := t.root.Lstat(name); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		return t.root.RemoveAll(name)
	}
	return nil
}

func (t *tree) create(name string, header *tar.Header, content io.Reader) (err error) {
	if err := cmp.Or(t.makeDirs(path.Dir(name)), t.vacate(name, header)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		err = t.makeDirs(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		err = t.write(name, io.LimitReader(content, header.Size))
	case tar.TypeSymlink:
		err = t.symlink(name, header.Linkname)
	case tar.TypeLink:
		return t.hardLink(name, header.Linkname)
	default: // devices and pipes
		return nil
	}
	if err != nil {
		return err
	}
	return t.describe(name, header)
}

func (t *tree) makeDirs(name string) error {
	if _, err := t.root.Stat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	return cmp.Or(t.makeDirs(path.Dir(name)), t.root.Mkdir(name, 0o755), t.root.Chmod(name, 0o755))
}

func (t *tree) write(name string, content io.Reader) error {
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (t *tree) symlink(name, target string) error {
	if !path.IsAbs(target) && !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return fmt.Errorf("its link to %q leaves its directory", target)
	}
	t.links = append(t.links, name)
	return t.root.Symlink(target, name)
}

func (t *tree) hardLink(name, target string) error {
	if !filepath.IsLocal(target) {
		return fmt.Errorf("its link to %q leaves its directory", target)
	}
	t.links = append(t.links, name) // the target may be a symbolic link, which means something else here
	return t.root.Link(target, name)
}

// describe keeps of an entry's mode only whether it is executable.
func (t *tree) describe(name string, header *tar.Header) error {
	mode := header.FileInfo().Mode()&0o111 | 0o644
	if header.Typeflag == tar.TypeSymlink {
		return nil
	} else if header.FileInfo().IsDir() {
		mode = 0o755
	}
	return cmp.Or(t.root.Chmod(name, mode), t.root.Chtimes(name, header.ModTime, header.ModTime))
}
