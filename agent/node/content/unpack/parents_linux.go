package unpack

import (
	"archive/tar"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxAttributeBytes is Linux's limit of an attribute's value, and of the list of their names.
const maxAttributeBytes = 64 << 10

// Parents makes at dir a layer to put on top of an image's, which are given from the top down. It makes nothing if none is needed.
//
// A layer that has "tmp/file" and no "tmp/" leaves that directory as it was, but overlayfs shows the owner and
// mode of the highest copy. Layers are shared between images, so what the lower ones say is repeated above them all.
func Parents(ctx context.Context, layers []Unpacked, dir string) error {
	needed := map[string]bool{}
	for _, l := range layers {
		for _, name := range l.Implied {
			if err := ctx.Err(); err != nil {
				return err
			}
			if shown, meant := lookUp(layers, name); !needed[name] && !looksAlike(shown, meant) {
				for ; name != "."; name = path.Dir(name) {
					needed[name] = true
				}
			}
		}
	}
	names := slices.Sorted(maps.Keys(needed))
	for _, name := range names {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o755); err != nil {
			return err
		}
	}
	for _, name := range names {
		_, meant := lookUp(layers, name)
		header, err := headerOf(meant)
		if err == nil {
			err = describe(filepath.Join(dir, name), header)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns the copy of a directory that overlayfs shows, and the highest that has an entry of its own.
// If none has, that is the same. Both are empty if the image has no such directory.
func lookUp(layers []Unpacked, name string) (shown, meant string) {
	for _, l := range layers {
		found, hidesLower := lookIn(l.Dir, name)
		if found && shown == "" {
			shown = filepath.Join(l.Dir, name)
		}
		if _, implied := slices.BinarySearch(l.Implied, name); found && !implied {
			return shown, filepath.Join(l.Dir, name)
		} else if hidesLower {
			break
		}
	}
	return shown, shown
}

func lookIn(layer, name string) (found, hidesLower bool) {
	at := layer
	for part := range strings.SplitSeq(name, "/") {
		if _, err := unix.Lgetxattr(at, opaqueAttribute, nil); err == nil && at != layer { // overlayfs ignores it on a root
			hidesLower = true
		}
		at = filepath.Join(at, part)
		if info, err := os.Lstat(at); err != nil || !info.IsDir() {
			return false, hidesLower || err == nil
		}
	}
	return true, hidesLower
}

func looksAlike(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := headerOf(a)
	y, errY := headerOf(b)
	return errX == nil && errY == nil && x.Mode == y.Mode && x.Uid == y.Uid && x.Gid == y.Gid && maps.Equal(x.PAXRecords, y.PAXRecords)
}

func headerOf(dir string) (*tar.Header, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return nil, os.NewSyscallError("lstat", err)
	}
	header := &tar.Header{
		Typeflag: tar.TypeDir, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Unix()),
		PAXRecords: map[string]string{},
	}
	buffer := make([]byte, maxAttributeBytes)
	size, _ := unix.Llistxattr(dir, buffer) // a file system may have none
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if size, err := unix.Lgetxattr(dir, name, buffer); err == nil && isKept(name) {
			header.PAXRecords[attributeRecord+name] = string(buffer[:size])
		}
	}
	return header, nil
}
