package datadir

import (
	"os"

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
