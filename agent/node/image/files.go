package image

import (
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// HasDir reports whether the image has a directory at that full path.
func (i *Image) HasDir(dir string) bool {
	_, info := stack(i.Layers).find(dir)
	return path.IsAbs(dir) && info != nil && info.IsDir()
}

// read returns a small file of the image, or nothing.
func (i *Image) read(name string) (text string) {
	resolved, info := stack(i.Layers).find(name)
	if info == nil || !info.Mode().IsRegular() { // to open a pipe would block
		return ""
	}
	_ = stack(i.Layers).inTopmost(resolved, func(layer *os.Root, name string) error {
		file, err := layer.Open(name)
		if err == nil {
			data, _ := io.ReadAll(io.LimitReader(file, maxDocumentBytes))
			text, err = string(data), file.Close()
		}
		return err
	})
	return text
}

// stack shows layers as one tree before they are mounted, since a link may lead from one into another. A whiteout shows as a device.
type stack []string

// find follows links. It returns no info if the path leads nowhere.
func (s stack) find(name string) (resolved string, info fs.FileInfo) {
	resolved, err := securejoin.SecureJoinVFS("/", name, s)
	if err == nil {
		info, _ = s.Lstat(resolved)
	}
	return resolved, info
}

func (s stack) Lstat(name string) (info fs.FileInfo, _ error) {
	err := s.inTopmost(name, func(layer *os.Root, name string) (err error) {
		info, err = layer.Lstat(name)
		return err
	})
	return info, err
}

func (s stack) Readlink(name string) (target string, _ error) {
	err := s.inTopmost(name, func(layer *os.Root, name string) (err error) {
		target, err = layer.Readlink(name)
		return err
	})
	return target, err
}

// inTopmost calls f with the highest layer that has the path.
func (s stack) inTopmost(name string, f func(layer *os.Root, name string) error) error {
	name = path.Join(".", strings.TrimLeft(name, "/"))
	for _, dir := range s {
		layer, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		if _, missing := layer.Lstat(name); missing == nil {
			defer layer.Close()
			return f(layer, name)
		}
		layer.Close()
	}
	return fs.ErrNotExist
}
