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

// tree is a directory that is being filled.
type tree struct {
	root        *os.Root
	used, limit int64
	// layer keeps owners and modes, as an image needs.
	layer bool
	links []string
}

// fill opens the directory for entries that take at most limit bytes.
func fill(dir string, limit int64, layer bool, addAll func(*tree) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, limit: limit, layer: layer}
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
	if t.layer && path.IsAbs(name) {
		name = path.Clean("." + name)
	}
	if !filepath.IsLocal(name) {
		return fmt.Errorf("entry %q leaves its directory", header.Name)
	}
	if header.Size < 0 || header.Size > t.limit-t.used-entryCost {
		return fmt.Errorf("it unpacks to more than %s, the agent's -cache-size", structs.Bytes(t.limit))
	}
	t.used += header.Size + entryCost
	if err := t.create(name, header, content); err != nil {
		return fmt.Errorf("entry %q: %w", header.Name, err)
	}
	return nil
}

func (t *tree) create(name string, header *tar.Header, content io.Reader) (err error) {
	if err := t.makeDirs(path.Dir(name)); err != nil {
		return err
	}
	if t.layer && isWhiteout(name) {
		return whiteOut(t.root, name)
	}
	// A later entry replaces an earlier one, and is not written through it.
	if old, err := t.root.Lstat(name); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := t.root.RemoveAll(name); err != nil {
			return err
		}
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
	if !t.layer {
		t.links = append(t.links, name)
	}
	return t.root.Symlink(target, name)
}

func (t *tree) hardLink(name, target string) error {
	if t.layer && path.IsAbs(target) {
		target = "." + target
	}
	if !filepath.IsLocal(target) {
		return fmt.Errorf("its link to %q leaves its directory", target)
	}
	if !t.layer { // the target may be a symbolic link, which means something else here
		t.links = append(t.links, name)
	}
	return t.root.Link(target, name)
}

// describe sets the owner first, since that clears set-uid bits.
func (t *tree) describe(name string, header *tar.Header) error {
	mode := header.FileInfo().Mode()
	switch {
	case t.layer:
		if err := t.root.Lchown(name, header.Uid, header.Gid); err != nil {
			return err
		}
	case mode.IsDir():
		mode = 0o755
	default:
		mode = mode&0o111 | 0o644
	}
	if header.Typeflag == tar.TypeSymlink {
		return nil
	}
	return cmp.Or(t.root.Chmod(name, mode), t.root.Chtimes(name, header.ModTime, header.ModTime))
}
