package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives the start of a file its blocks without changing its length, and returns how many bytes
// have them. It takes at most half of the free room, since a failed call would keep all that it got.
func allocate(file *os.File, wanted int64) (int64, error) {
	var (
		own  unix.Stat_t
		disk unix.Statfs_t
	)
	if err := unix.Fstat(int(file.Fd()), &own); err != nil {
		return 0, err
	}
	if err := unix.Fstatfs(int(file.Fd()), &disk); err != nil {
		return 0, err
	}
	if wanted = min(wanted, own.Blocks*512+int64(disk.Bavail)*disk.Bsize/2); wanted == 0 {
		return 0, nil
	}
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, wanted); err != nil {
		return 0, err
	}
	return wanted, nil
}

// diskBytes returns the size of a directory's file system, or 0.
func diskBytes(dir string) int64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(dir, &disk) // a write would meet the same error
	return int64(disk.Blocks) * disk.Bsize
}

func freeBytes(dir string) (bytes int64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Bavail) * disk.Bsize, err == nil
}
