package launcher

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// become gives up the keeper's rights for good: not even a set-uid program gains any.
func (l *List) become(a *Account) {
	failed := func(err error) error {
		return fmt.Errorf("become uid %d: %w; the agent must be root, with a -uid-range that its user namespace maps", a.UID, err)
	}
	groups := make([]uint32, len(a.Groups))
	for i, group := range a.Groups {
		groups[i] = uint32(group)
	}
	l.must(failed, sysSetgroups, number(len(groups)), l.bytes(bytesOf(groups)))
	l.must(failed, sysSetgid, number(a.GID))
	l.must(failed, sysSetuid, number(a.UID))
	l.must(failed, unix.SYS_PRCTL, number(unix.PR_SET_NO_NEW_PRIVS), number(1))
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
func (l *List) revealHome(home string, account *Account) {
	closed := ""
	for dir := path.Dir(home); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if !account.MayEnter(dir) {
			closed = dir
		}
	}
	if closed == "" {
		return
	}
	failed := func(err error) error {
		return fmt.Errorf("uid %d cannot reach its directory, and the agent cannot mount it (%w); run `chmod o+x %s`, or use a -data-dir such as /var/lib/muster",
			account.UID, err, closed)
	}
	l.unshareMounts(failed)
	l.open(failed, home, unix.O_PATH|unix.O_DIRECTORY)
	l.must(failed, unix.SYS_MOUNT, l.text("muster"), l.text(closed), l.text("tmpfs"), number(unix.MS_NOSUID|unix.MS_NODEV), l.text("mode=711,size=64k"))
	dir := closed
	for name := range strings.SplitSeq(strings.TrimPrefix(home, closed+"/"), "/") {
		dir = path.Join(dir, name)
		l.must(failed, unix.SYS_MKDIRAT, cwd, l.text(dir), number(0o711))
		l.must(failed, unix.SYS_FCHMODAT, cwd, l.text(dir), number(0o711)) // whatever the umask
	}
	l.mount(failed, SparePath, home, unix.MS_BIND|unix.MS_REC)
	l.closeSpare()
}
