package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/proc"
)

// Many programs will not run as a uid that has no name. So for a program of the machine, the lists of
// users and groups in /etc are covered with copies that have its account.

// mayMount is false for root in somebody else's container. Most programs can do without a name.
var mayMount = sync.OnceValue(func() bool { return !errors.Is(onSpareThread(launcher.UnshareMounts), unix.EPERM) })

// copying keeps a sidecar from finding a copy that is half written.
var copying sync.Mutex

// accountFiles brings the container's copies up to date, if its account needs any.
func (d Dir) accountFiles(a *Account) (covers []launcher.Cover, _ error) {
	if a == nil || a.Name == "" || !mayMount() {
		return nil, nil
	}
	copying.Lock()
	defer copying.Unlock()
	for name, entry := range a.Entries(d.Home()) {
		cover := launcher.Cover{Source: filepath.Join(string(d.container()), name), Target: filepath.Join("/etc", name)}
		text, err := os.ReadFile(cover.Target)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = writePublic(cover.Source, launcher.WithEntry(text, entry))
		}
		if err != nil {
			return nil, fmt.Errorf("give uid %d a line in %s: %w", a.UID, cover.Target, err)
		}
		covers = append(covers, cover)
	}
	return covers, nil
}

// writePublic changes no file that may be in use, but puts another in its place. If it cannot, as on a full disk, the old one serves.
func writePublic(path string, text []byte) error {
	err := createPublic(path, text)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if old, _ := os.ReadFile(path); !bytes.Equal(old, text) {
		draft := fmt.Sprint(path, ".", os.Getpid())
		if createPublic(draft, text) == nil {
			return os.Rename(draft, path)
		}
	}
	return nil
}

func createPublic(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = cmp.Or(err, file.Chmod(0o644), file.Close()); err != nil {
		_ = os.Remove(path) // the first failure is the one to report
	}
	return err
}

// AccountsVersion changes when the machine's lists of users and groups do.
type AccountsVersion [2]struct {
	inode   uint64
	changed unix.Timespec
}

// ReadAccountsVersion returns the present one.
func ReadAccountsVersion() (v AccountsVersion) {
	for i, path := range []string{"/etc/passwd", "/etc/group"} {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a missing file is a version too
		v[i].inode, v[i].changed = stat.Ino, stat.Ctim
	}
	return v
}

// RestoreAccount covers the machine's lists again for a running program. When useradd or the like puts
// a new file in place of one, the kernel takes away all that was mounted on that, in every namespace.
func (d Dir) RestoreAccount(a *Account, pid int, ticks uint64) error {
	if _, uncovered := os.Lstat(filepath.Join(string(d.container()), "passwd")); uncovered != nil || d.Sandbox() != (process{}) {
		return nil // its launcher showed it none
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	defer namespace.Close() //nolint:staticcheck // a nil file takes it
	// Mounts must not be made for the whole machine, nor among those that a program has arranged for itself.
	if err != nil || sharesNamespace(pid, "mnt") || !sharesNamespace(pid, "user") || !proc.IsRunning(pid, ticks) {
		return nil // it has ended
	}
	covers, err := d.accountFiles(a)
	for _, cover := range covers {
		err = cmp.Or(err, onSpareThread(func() error { return coverIn(namespace, cover) }))
	}
	return err
}

func sharesNamespace(pid int, kind string) bool {
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind)) // the caller checks that it runs
	ours, _ := os.Readlink("/proc/self/ns/" + kind)
	return theirs == ours
}

// coverIn leaves its thread in that namespace. It opens the source first, since that may be out of reach there.
func coverIn(namespace *os.File, cover launcher.Cover) error {
	machines, err := os.Stat(cover.Target)
	if err != nil {
		return err
	}
	source, err := unix.OpenTree(unix.AT_FDCWD, cover.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	defer unix.Close(source)
	if err := enterMounts(namespace); err != nil {
		return err
	}
	if seen, err := os.Stat(cover.Target); err != nil || !os.SameFile(seen, machines) {
		return err // or it is still covered
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(source, "", unix.AT_FDCWD, cover.Target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS))
}
