package launcher

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// become gives up the keeper's rights for good: not even a set-uid program gains any. It changes
// only this thread, which is the one to survive the exec; to stop the others for it costs a millisecond.
func (a *Account) become() error {
	err := cmp.Or(
		unix.Setgroups(a.Groups), setID(unix.SYS_SETGID, a.GID, unix.Getgid), setID(unix.SYS_SETUID, a.UID, unix.Getuid),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	)
	if err != nil {
		return fmt.Errorf("become uid %d: %w; the agent must be root, with a -uid-range that its user namespace maps", a.UID, err)
	}
	return nil
}

func setID(call uintptr, id int, get func() int) error {
	if _, _, errno := unix.RawSyscall(call, uintptr(id), 0, 0); errno != 0 {
		return errno
	}
	if get() != id { // on a 32-bit system the call takes 16 bits
		return unix.ERANGE
	}
	return nil
}

// MayEnter is false only if the directory's mode shuts the account out.
func (a *Account) MayEnter(dir string) bool {
	var stat unix.Stat_t
	switch err := unix.Stat(dir, &stat); {
	case err != nil || a.UID == 0:
		return true
	case int(stat.Uid) == a.UID:
		return stat.Mode&unix.S_IXUSR != 0
	case int(stat.Gid) == a.GID || slices.Contains(a.Groups, int(stat.Gid)):
		return stat.Mode&unix.S_IXGRP != 0
	}
	return stat.Mode&unix.S_IXOTH != 0
}

// revealHome lets an account reach a home that lies beneath a directory closed to it, such
// as /root. For this process alone, that directory is covered by one that holds only the home.
func revealHome(home string, account *Account) error {
	closed := ""
	for dir := path.Dir(home); dir != "/"; dir = path.Dir(dir) {
		if !account.MayEnter(dir) {
			closed = dir
		}
	}
	if closed == "" {
		return nil
	}
	if err := coverAllBut(closed, home); err != nil {
		return fmt.Errorf("uid %d cannot reach its directory, and the agent cannot mount it (%w); run `chmod o+x %s`, or use a -data-dir such as /var/lib/muster",
			account.UID, err, closed)
	}
	return nil
}

func coverAllBut(closed, home string) error {
	if err := UnshareMounts(); err != nil {
		return err
	}
	dir, err := os.Open(home)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Mount("muster", closed, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=711,size=64k"); err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	if err := os.MkdirAll(home, 0o711); err != nil {
		return err
	}
	return unix.Mount(PathOf(dir), home, "", unix.MS_BIND|unix.MS_REC, "")
}

// UnshareMounts keeps this thread's mounts from the machine, and ends them with its last descendant.
func UnshareMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""))
}

// PathOf names an open file, wherever it has been moved.
func PathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
