package volume

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster-cluster/muster/agent/node/content/unpack"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/internal/tartree"
	"github.com/muster-cluster/muster/structs"
)

// Export writes a volume as a tar.
func Export(path string, to io.Writer) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewWriter(to)
	if err := tartree.Pack(archive, root, ".", "."); err != nil {
		return err
	}
	return archive.Close()
}

// IsEmpty reports whether a volume has nothing in it.
func IsEmpty(path string) (bool, error) {
	dir, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if _, err = dir.Readdirnames(1); errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// Import fills an empty volume, which the caller holds, from a tar that may be compressed. The volume then has all of that, or is empty still.
// size is its limit, or 0.
func (s *Store) Import(path string, size structs.Bytes, from io.Reader) error {
	beside := filepath.Join(filepath.Dir(filepath.Dir(path)), importing)
	if err := cmp.Or(datadir.RemoveTree(beside), os.Mkdir(beside, 0o755), os.Chmod(beside, 0o755)); err != nil {
		return err
	}
	defer datadir.RemoveTree(beside) //nolint:errcheck // the next import tries again
	if err := s.unpackTo(beside, size, from); err != nil {
		return err
	} else if err := datadir.SyncAll(beside); err != nil {
		return err
	}
	// Unlike os.Rename, this replaces a directory, and only an empty one.
	return cmp.Or(os.NewSyscallError("rename", syscall.Rename(beside, path)), syncDirs(filepath.Dir(path)))
}

func (s *Store) unpackTo(dir string, size structs.Bytes, from io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, err := unpack.Decompress(from)
	if err != nil {
		return err
	}
	defer archive.Close()
	writer, total := tartree.NewWriter(root), structs.Bytes(0)
	writer.Exact = true
	err = writer.Unpack(archive, "", func(bytes int64) error {
		if total += structs.Bytes(bytes); size != 0 && total > size {
			return fmt.Errorf("it holds more than the volume's size of %s; raise size", size)
		}
		return s.CheckRoom(bytes)
	})
	if err == nil { // the end of a compressed stream has its checksum
		_, err = io.Copy(io.Discard, archive)
	}
	return err
}

// Own gives all of a volume to the user that is to have it, unless its top is that user's already, or has an owner below keptBelow.
func Own(path string, uid, gid, keptBelow int) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	} else if owner, _ := tartree.OwnerOf(info); owner == uid || owner < keptBelow {
		return nil
	}
	// The top comes last, so that a change that is cut short is made again.
	err = filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == path {
			return err
		}
		return os.Lchown(name, uid, gid)
	})
	if err != nil {
		return err
	}
	return os.Lchown(path, uid, gid)
}
