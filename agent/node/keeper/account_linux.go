package keeper

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
)

// take makes the account a file's owner, unless the file has another name, by which others would see its changes.
func (a *Account) take(path string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR && stat.Nlink > 1 {
		return os.NewSyscallError("lstat", err)
	}
	return os.Lchown(path, a.UID, a.GID)
}

// MayEnter is false only if the directory's mode shuts the account out.
func (a *Account) MayEnter(dir string) bool { return (*launcher.Account)(a).MayEnter(dir) }
