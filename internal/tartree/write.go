package tartree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Writer makes entries within a root. It never writes through a link, nor into a file that was there before.
type Writer struct {
	root *os.Root
	// Exact keeps all that a header says: owners if this process may give them, set-id bits and extended attributes.
	Exact bool
	// Owner, if set, is the uid and gid of what is made without Exact.
	Owner *[2]int
	// checked holds the paths that are known to be directories, and not links to any.
	checked map[string]bool
}

// NewWriter returns a writer that keeps only permissions and times.
func NewWriter(root *os.Root) *Writer {
	return &Writer{root: root, checked: map[string]bool{".": true}}
}

// Create makes an entry, in place of any other but a directory. It returns the file, for a regular one. Describe follows for that, and for a directory.
func (w *Writer) Create(h *tar.Header) (*os.File, error) {
	if h.Typeflag == tar.TypeDir {
		return nil, w.makeDirs(h.Name)
	}
	if err := w.makeDirs(path.Dir(h.Name)); err != nil {
		return nil, err
	}
	if old, err := w.root.Lstat(h.Name); err == nil && old.IsDir() {
		return nil, errors.New("a directory is in its place")
	} else if err == nil && !w.Exact && old.Mode()&(fs.ModeDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0 && h.Typeflag != tar.TypeFifo {
		return nil, errors.New("a device, a pipe or a socket is in its place")
	} else if err == nil {
		if err := w.root.Remove(h.Name); err != nil {
			return nil, err
		}
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		return w.root.OpenFile(h.Name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	case tar.TypeLink:
		if err := w.makeDirs(path.Dir(h.Linkname)); err != nil {
			return nil, err
		}
		return nil, w.root.Link(h.Linkname, h.Name)
	case tar.TypeSymlink:
		return nil, cmp.Or(w.root.Symlink(h.Linkname, h.Name), w.ownByName(h))
	case tar.TypeFifo:
		return nil, cmp.Or(makePipe(w.root, h), w.ownByName(h))
	}
	return nil, errors.New("it is a device, or of a kind that is not known")
}

// Remove takes away an entry and all that is beneath it.
func (w *Writer) Remove(name string) error {
	if w.checked[name] {
		maps.DeleteFunc(w.checked, func(dir string, _ bool) bool { return dir == name || strings.HasPrefix(dir, name+"/") })
	}
	return w.root.RemoveAll(name)
}

func (w *Writer) makeDirs(name string) error {
	if w.checked[name] {
		return nil
	} else if !filepath.IsLocal(name) {
		return errors.New("it leaves its directory")
	} else if err := w.makeDirs(path.Dir(name)); err != nil {
		return err
	}
	info, err := w.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(w.root.Mkdir(name, 0o700), w.DescribeDir(&tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeDir}))
	} else if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a directory", name)
	}
	w.checked[name] = err == nil
	return err
}

// ownByName is for what cannot be opened. Whoever could swap the entry meanwhile gains nothing: it has the directory.
func (w *Writer) ownByName(h *tar.Header) error {
	switch {
	case os.Geteuid() != 0:
	case w.Exact:
		return w.root.Lchown(h.Name, h.Uid, h.Gid)
	case w.Owner != nil:
		return w.root.Lchown(h.Name, w.Owner[0], w.Owner[1])
	}
	return nil
}

// Describe gives an open file or directory its owner, mode, attributes and time.
func (w *Writer) Describe(file *os.File, h *tar.Header) (err error) {
	mode := h.FileInfo().Mode()
	switch {
	case w.Exact && os.Geteuid() == 0:
		err = file.Chown(h.Uid, h.Gid)
	case w.Owner != nil && os.Geteuid() == 0:
		err = file.Chown(w.Owner[0], w.Owner[1])
	}
	if w.Exact {
		err = cmp.Or(err, writeAttributes(file, h.PAXRecords))
	} else {
		mode = mode.Perm()
	}
	return cmp.Or(err, setModeAndTime(w.root, file, h, mode))
}

// DescribeDir follows the making of all that is in the directory.
func (w *Writer) DescribeDir(h *tar.Header) error {
	dir, err := w.root.OpenFile(h.Name, os.O_RDONLY|onlyDir, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return w.Describe(dir, h)
}

// trailerBytes end a whole archive.
const trailerBytes = 1024

// Unpack writes an archive. Unless as is "", that has one entry at its top, which gets this name. charge is told of each piece first, and may refuse.
func (w *Writer) Unpack(archive io.Reader, as string, charge func(bytes int64) error) error {
	counted := &io.LimitedReader{R: archive, N: math.MaxInt64}
	var dirs []*tar.Header
	for entries, rename := tar.NewReader(counted), (renamer{as: as}); ; {
		before := counted.N
		h, err := entries.Next()
		if errors.Is(err, io.EOF) && before-counted.N >= trailerBytes {
			break
		}
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return errCutShort
		case err != nil:
			return fmt.Errorf("read it as a tar: %w", err)
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		if err := cmp.Or(rename.apply(h), charge(0)); err != nil {
			return err
		}
		// A directory that was there keeps what it has, unless the copy is exact.
		if _, missing := w.root.Lstat(h.Name); h.Typeflag == tar.TypeDir && (missing != nil || w.Exact) {
			dirs = append(dirs, h)
		}
		if err := w.unpackEntry(h, entries, charge); errors.Is(err, io.ErrUnexpectedEOF) {
			return errCutShort
		} else if err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
	}
	for _, h := range slices.Backward(dirs) {
		if err := w.DescribeDir(h); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
	}
	return nil
}

var errCutShort = errors.New("the tar is cut short, or is no tar")

func (w *Writer) unpackEntry(h *tar.Header, content io.Reader, charge func(int64) error) error {
	file, err := w.Create(h)
	if file == nil {
		return err
	}
	if err = copySparse(file, content, h.Size, charge); err == nil {
		err = w.Describe(file, h)
	}
	return cmp.Or(err, file.Close())
}

// holeBytes is the shortest run of zeros that takes no room.
const holeBytes = 64 << 10

// copySparse makes holes again of what a tar has as zeros.
func copySparse(file *os.File, content io.Reader, size int64, charge func(int64) error) error {
	buffer := make([]byte, min(size, holeBytes))
	for at := int64(0); at < size; at += holeBytes {
		piece := buffer[:min(size-at, holeBytes)]
		if _, err := io.ReadFull(content, piece); err != nil {
			return err
		} else if bytes.Count(piece, []byte{0}) == len(piece) {
			continue
		} else if err := charge(int64(len(piece))); err != nil {
			return err
		} else if _, err := file.WriteAt(piece, at); err != nil {
			return err
		}
	}
	return file.Truncate(size)
}

// renamer replaces the first element of each path.
type renamer struct{ as, top string }

func (r *renamer) apply(h *tar.Header) (err error) {
	if h.Name, err = r.rename(h.Name); err == nil && h.Typeflag == tar.TypeLink {
		h.Linkname, err = r.rename(h.Linkname)
	}
	return err
}

func (r *renamer) rename(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	top, rest, _ := strings.Cut(clean, "/")
	switch r.top = cmp.Or(r.top, top); {
	case !filepath.IsLocal(clean):
		return "", fmt.Errorf("entry %q leaves its directory", name)
	case r.as == "":
		return clean, nil
	case top != r.top:
		return "", fmt.Errorf("entry %q is outside %q", name, r.top)
	}
	return path.Join(r.as, rest), nil
}
