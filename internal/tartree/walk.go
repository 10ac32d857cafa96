// Package tartree reads a tree of files as tar headers, and writes one from them.
//
// Every access goes through an os.Root and follows no link, so a tree that another
// user changes meanwhile can spoil only the copy of itself.
package tartree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
)

// maxPathBytes bounds the depth too.
const maxPathBytes = 4095

// Visitor is given each entry, and the open file if that is a regular one or a directory.
type Visitor func(h *tar.Header, file *os.File) error

// Walk visits name and all that is beneath it, in order, as if it were called as. A file's later names
// are links to its first. Sockets and devices are left out, and so is what goes meanwhile.
// So are the entries that would have the names in except.
func Walk(root *os.Root, name, as string, visit Visitor, except ...string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	return (&walker{visit: visit, except: except, firstNames: map[fileID]string{}}).entry(root, name, as, info)
}

type walker struct {
	visit      Visitor
	except     []string
	firstNames map[fileID]string
}

func (w *walker) entry(dir *os.Root, name, as string, info fs.FileInfo) (err error) {
	if len(as) > maxPathBytes {
		return fmt.Errorf("%.200s…: the path is longer than %d bytes", as, maxPathBytes)
	}
	var file *os.File
	h := &tar.Header{Name: as, Format: tar.FormatPAX}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
		h.Linkname, err = dir.Readlink(name)
	case fs.ModeNamedPipe:
		h.Typeflag = tar.TypeFifo
	case 0, fs.ModeDir:
		if file, err = dir.OpenFile(name, os.O_RDONLY|noBlock, 0); err == nil {
			defer file.Close()
			info, err = w.describeOpen(h, file, info)
		}
	default:
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", as, err)
	}
	h.Mode, h.ModTime = modeOf(info.Mode()), info.ModTime()
	if h.Uid, h.Gid = OwnerOf(info); h.Typeflag == tar.TypeLink {
		file = nil
	}
	if err := w.visit(h, file); err != nil || h.Typeflag != tar.TypeDir {
		return err
	}
	return w.children(dir, name, as, file)
}

// describeOpen goes by the file that was opened, which may have replaced the one that was listed.
func (w *walker) describeOpen(h *tar.Header, file *os.File, listed fs.FileInfo) (fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if info.Mode().Type() != listed.Mode().Type() {
		return nil, fs.ErrNotExist
	}
	h.Typeflag = tar.TypeDir
	if id, isLinked := linkID(info); !info.IsDir() && isLinked && w.firstNames[id] != "" {
		h.Typeflag, h.Linkname = tar.TypeLink, w.firstNames[id]
		return info, nil
	} else if !info.IsDir() {
		if h.Typeflag, h.Size = tar.TypeReg, info.Size(); isLinked {
			w.firstNames[id] = h.Name
		}
	}
	h.PAXRecords, err = readAttributes(file)
	return info, err
}

func (w *walker) children(parent *os.Root, name, as string, opened *os.File) error {
	names, err := opened.Readdirnames(0)
	var dir *os.Root
	if err == nil {
		dir, err = parent.OpenRoot(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", as, err)
	}
	defer dir.Close()
	slices.Sort(names)
	for _, child := range names {
		if len(w.except) > 0 && slices.Contains(w.except, path.Join(as, child)) {
			continue
		}
		info, err := dir.Lstat(child)
		if err == nil {
			err = w.entry(dir, child, path.Join(as, child), info)
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func modeOf(mode fs.FileMode) int64 {
	bits := int64(mode.Perm())
	for flag, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

// Pack adds a tree to an archive. A file that grows meanwhile is cut at the size that it had.
func Pack(archive *tar.Writer, root *os.Root, name, as string, except ...string) error {
	return Walk(root, name, as, func(h *tar.Header, file *os.File) error {
		if h.Typeflag == tar.TypeDir {
			h.Name += "/"
		}
		if err := archive.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
			return err
		}
		_, err := io.CopyN(archive, file, h.Size)
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s became shorter while it was read; try again, or stop what writes it", h.Name)
		}
		return err
	}, except...)
}
