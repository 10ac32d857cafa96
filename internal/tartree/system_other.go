//go:build !linux

package tartree

import (
	"archive/tar"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"
)

// Elsewhere only the command line copies, and keeps neither owners, hard links nor attributes.

const noBlock, onlyDir = 0, 0

type fileID struct{}

func linkID(fs.FileInfo) (_ fileID, isLinked bool) { return fileID{}, false }

// OwnerOf returns root's ids.
func OwnerOf(fs.FileInfo) (uid, gid int) { return 0, 0 }

func readAttributes(*os.File) (map[string]string, error) { return nil, nil }

func writeAttributes(*os.File, map[string]string) error { return nil }

func setModeAndTime(root *os.Root, _ *os.File, h *tar.Header, mode fs.FileMode) error {
	return cmp.Or(root.Chtimes(h.Name, time.Time{}, h.ModTime), root.Chmod(h.Name, mode))
}

func makePipe(*os.Root, *tar.Header) error { return errors.ErrUnsupported }
