package datadir

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Free returns how many bytes an ordinary user may still write to a directory's file system.
func Free(dir string) (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

// SyncAll flushes a directory's whole file system, which for many small files is far quicker than flushing each.
func SyncAll(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd())))
}

// Use returns how many bytes it would free to remove some trees.
func Use(ctx context.Context, roots ...string) (used int64) {
	// A file counts once all its links have been seen, so one that is linked from elsewhere never does.
	links := map[uint64]uint64{}
	for _, root := range roots {
		// Files come and go meanwhile, so errors are passed over.
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				stat := info.Sys().(*syscall.Stat_t)
				if isLinked := !entry.IsDir() && stat.Nlink > 1; isLinked {
					if links[stat.Ino]++; links[stat.Ino] != uint64(stat.Nlink) { //nolint:unconvert // its type differs between machines
						return nil
					}
				}
				used += stat.Blocks * 512
			}
			return ctx.Err()
		})
	}
	return used
}

// IsInMemory reports whether a directory is on a tmpfs.
func IsInMemory(dir string) bool {
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && system.Type == unix.TMPFS_MAGIC
}
