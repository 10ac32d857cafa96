package unpack

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

const (
	// An entry with such a name hides one in the layers below, or all in its directory. Others with the longer prefix are AUFS's own.
	whiteoutPrefix, metaPrefix, opaqueName = ".wh.", ".wh..wh.", ".wh..wh..opq"
	// opaqueAttribute tells overlayfs not to look into the directories below.
	opaqueAttribute = "trusted.overlay.opaque"
	attributeRecord = "SCHILY.xattr."
)

// layer is an image's layer that is being unpacked. The names that it keeps have no links in them.
type layer struct {
	*tree
	// implied has the directories that were made only for the sake of what is in them.
	implied map[string]bool
	// whiteouts are applied last, since they hide nothing of their own layer.
	whiteouts []string
	// times are set last too, since each entry changes its directory's.
	times map[string]time.Time
}

// Layer extracts an uncompressed layer of an image, in the form that overlayfs stacks. It needs root.
// It returns the directories that the layer has no entry for, which Parents needs.
func Layer(archive io.Reader, dir string, limit int64) (implied []string, _ error) {
	l := &layer{implied: map[string]bool{}, times: map[string]time.Time{}}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	err = fill(dir, limit, func(t *tree) error {
		l.tree = t
		if err := eachEntry(archive, l.add); err != nil {
			return err
		}
		return l.finish()
	})
	return slices.Sorted(maps.Keys(l.implied)), err
}

// resolve follows the links above a name as they would be in the image, whose root they cannot leave.
func (l *layer) resolve(name string) (string, error) {
	if name = path.Clean(name); path.IsAbs(name) {
		name = path.Clean("." + name)
	}
	if !filepath.IsLocal(name) {
		return "", errors.New("leaves its directory")
	}
	parent, err := securejoin.SecureJoin(l.root.Name(), path.Dir(name))
	if err != nil {
		return "", fmt.Errorf("cannot be reached: %w", err)
	}
	return filepath.Rel(l.root.Name(), filepath.Join(parent, path.Base(name)))
}

func (l *layer) add(header *tar.Header, content io.Reader) error {
	name, err := l.resolve(header.Name)
	if err != nil {
		return fmt.Errorf("entry %q %w", header.Name, err)
	}
	if err := l.charge(header.Size); err != nil {
		return err
	}
	if strings.Contains("/"+strings.TrimSuffix(name, opaqueName), "/"+metaPrefix) {
		return nil
	}
	if err = l.imply(path.Dir(name)); err == nil {
		err = l.create(name, header, content)
	}
	if err != nil {
		return fmt.Errorf("entry %q: %w", header.Name, err)
	}
	return nil
}

func (l *layer) imply(dir string) error {
	if _, err := l.root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := cmp.Or(l.imply(path.Dir(dir)), l.charge(0)); err != nil {
		return err
	}
	l.implied[dir] = true
	return l.makeDirs(dir)
}

func (l *layer) create(name string, header *tar.Header, content io.Reader) (err error) {
	if hidden, ok := strings.CutPrefix(path.Base(name), whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("it is a whiteout of nothing")
		}
		l.whiteouts = append(l.whiteouts, name)
		return nil
	}
	if err := l.vacate(name, header); err != nil {
		return err
	}
	delete(l.implied, name)
	delete(l.times, name)
	switch header.Typeflag {
	case tar.TypeDir:
		err, l.times[name] = l.makeDirs(name), header.ModTime
	case tar.TypeReg, tar.TypeGNUSparse:
		err = l.write(name, io.LimitReader(content, header.Size))
	case tar.TypeSymlink:
		err = l.root.Symlink(header.Linkname, name)
	case tar.TypeFifo:
		err = os.NewSyscallError("mkfifo", unix.Mkfifo(l.path(name), 0o600))
	case tar.TypeLink:
		target, err := l.resolve(header.Linkname)
		if err != nil {
			return fmt.Errorf("its link to %q %w", header.Linkname, err)
		}
		return l.root.Link(target, name)
	case tar.TypeChar, tar.TypeBlock: // no container could open it, but it still replaces what is below
		return l.hide(name)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return describe(l.path(name), header)
}

// path is for the calls that an os.Root lacks. It is safe since nothing else writes here.
func (l *layer) path(resolved string) string { return filepath.Join(l.root.Name(), resolved) }

func (l *layer) hide(name string) error {
	return os.NewSyscallError("mknod", unix.Mknod(l.path(name), unix.S_IFCHR, 0))
}

// isDir is false for a directory that a later entry has replaced, or put a link above.
func (l *layer) isDir(name string) bool {
	resolved, _ := l.resolve(name) // an error leaves it empty
	info, err := l.root.Lstat(name)
	return resolved == name && err == nil && info.IsDir()
}

func (l *layer) finish() error {
	for _, name := range l.whiteouts {
		if err := l.whiteOut(path.Dir(name), path.Base(name)); err != nil {
			return fmt.Errorf("entry %q: %w", name, err)
		}
	}
	for name, at := range l.times {
		if l.isDir(name) {
			if err := setTime(l.path(name), at); err != nil {
				return err
			}
		}
	}
	return nil
}

// whiteOut turns a layer's mark of a removal into overlayfs's.
func (l *layer) whiteOut(dir, mark string) error {
	if !l.isDir(dir) {
		return nil
	}
	if mark != opaqueName {
		dir = path.Join(dir, strings.TrimPrefix(mark, whiteoutPrefix))
		if info, err := l.root.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			return l.hide(dir)
		} else if err != nil || !info.IsDir() {
			return err
		}
		delete(l.implied, dir) // it is a new directory, which takes after none below
	}
	return os.NewSyscallError("setxattr", unix.Lsetxattr(l.path(dir), opaqueAttribute, []byte("y"), 0))
}

// describe sets the owner first, since that clears set-uid bits and capabilities.
func describe(file string, header *tar.Header) error {
	if err := os.Lchown(file, header.Uid, header.Gid); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := os.Chmod(file, header.FileInfo().Mode()); err != nil {
			return err
		}
	}
	for record, value := range header.PAXRecords {
		name, ok := strings.CutPrefix(record, attributeRecord)
		if !ok || !isKept(name) || header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeFifo {
			continue
		}
		if err := unix.Lsetxattr(file, name, []byte(value), 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("set its attribute %s: %w", name, err)
		}
	}
	return setTime(file, header.ModTime)
}

// isKept leaves out the attributes that steer overlayfs, and the labels of the machine that built the image.
func isKept(attribute string) bool {
	return attribute == "security.capability" || strings.HasPrefix(attribute, "system.posix_acl_") ||
		strings.HasPrefix(attribute, "user.") && !strings.HasPrefix(attribute, "user.overlay.")
}

func setTime(file string, at time.Time) error {
	spec, _ := unix.TimeToTimespec(at) // one that is out of range becomes 1970
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(unix.AT_FDCWD, file, []unix.Timespec{spec, spec}, unix.AT_SYMLINK_NOFOLLOW))
}
