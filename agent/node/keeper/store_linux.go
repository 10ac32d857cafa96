package keeper

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// swapFile is replaceFile that goes on working when the disk is full: it overwrites a spare,
// and swaps the two. So it suits only a file that nobody reads while its writer lives.
func swapFile[T any](path string, content T) error {
	data, err := structs.Wire.Marshal(content)
	if err != nil {
		return err
	}
	spare := path + ".spare"
	if err := overwrite(spare, data); err != nil {
		return err
	}
	if unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// This is the first write, or the file system cannot swap.
	if err := os.Rename(spare, path); err != nil {
		return err
	}
	return overwrite(spare, data)
}

// overwrite keeps the blocks that the file has.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Truncate(int64(len(data))), file.Close())
}

// chownUnshared makes the account a file's owner, unless the file has another name, by which others would see its changes.
func chownUnshared(path string, a *sandbox.Account) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR && stat.Nlink > 1 {
		return os.NewSyscallError("lstat", err)
	}
	return os.Lchown(path, a.UID, a.GID)
}

// pageBytes is the most that one write is sure to finish, even if its process is killed.
const pageBytes = 4096

// writeInPlace costs a tenth of replacing a file. It reports false if the data is too large for that, or the file is being read.
// What is left of a longer content does no harm, since a reader stops at the end of the first value.
func writeInPlace(path string, data []byte) bool {
	if len(data) > pageBytes {
		return false
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	defer unix.Flock(fd, unix.LOCK_UN) //nolint:errcheck // it cannot fail; a child that was forked meanwhile would keep the lock
	n, _ := unix.Write(fd, data)
	return n == len(data)
}

// readLocked never sees half of a writeInPlace.
func readLocked(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_ = unix.Flock(int(file.Fd()), unix.LOCK_SH) // where there are no locks, nothing is written in place
	return io.ReadAll(file)
}
