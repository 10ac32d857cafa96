package keeper

import (
	"cmp"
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
