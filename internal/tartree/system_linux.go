package tartree

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// noBlock keeps a pipe that has taken a file's place from holding up the open.
	noBlock = unix.O_NONBLOCK
	onlyDir = unix.O_DIRECTORY

	attributePrefix = "SCHILY.xattr."
	// maxAttributeBytes is Linux's limit for a list of names, and for a value.
	maxAttributeBytes = 64 << 10
)

type fileID struct{ device, inode uint64 }

func linkID(info fs.FileInfo) (_ fileID, isLinked bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{stat.Dev, stat.Ino}, stat.Nlink > 1
}

// OwnerOf returns a file's uid and gid.
func OwnerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// isPortable leaves out the attributes that belong to the machine, such as a security module's labels.
func isPortable(name string) bool {
	return strings.HasPrefix(name, "user.") || strings.HasPrefix(name, "system.posix_acl_") || name == "security.capability"
}

func attributeNames(file *os.File) ([]string, error) {
	if size, err := unix.Flistxattr(int(file.Fd()), nil); size <= 0 {
		if errors.Is(err, unix.ENOTSUP) {
			return nil, nil
		}
		return nil, os.NewSyscallError("listxattr", err)
	}
	list := make([]byte, maxAttributeBytes)
	size, err := unix.Flistxattr(int(file.Fd()), list)
	names := strings.Split(string(list[:max(size, 0)]), "\x00")
	return slices.DeleteFunc(names, func(name string) bool { return !isPortable(name) }), os.NewSyscallError("listxattr", err)
}

func readAttributes(file *os.File) (records map[string]string, _ error) {
	names, err := attributeNames(file)
	for _, name := range names {
		value := make([]byte, maxAttributeBytes)
		size, err := unix.Fgetxattr(int(file.Fd()), name, value)
		switch {
		case errors.Is(err, unix.ENODATA):
			continue
		case err != nil:
			return nil, os.NewSyscallError("getxattr", err)
		case records == nil:
			records = map[string]string{}
		}
		records[attributePrefix+name] = string(value[:size])
	}
	return records, err
}

// writeAttributes also removes those that the file has inherited.
func writeAttributes(file *os.File, records map[string]string) error {
	had, err := attributeNames(file)
	for _, name := range had {
		err = cmp.Or(err, os.NewSyscallError("removexattr", unix.Fremovexattr(int(file.Fd()), name)))
	}
	for key, value := range records {
		if name, isAttribute := strings.CutPrefix(key, attributePrefix); isAttribute && isPortable(name) {
			err = cmp.Or(err, os.NewSyscallError("set the attribute "+name, unix.Fsetxattr(int(file.Fd()), name, []byte(value), 0)))
		}
	}
	return err
}

func setModeAndTime(_ *os.Root, file *os.File, h *tar.Header, mode fs.FileMode) error {
	return cmp.Or(file.Chmod(mode), os.Chtimes(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), time.Time{}, h.ModTime))
}

func makePipe(root *os.Root, h *tar.Header) error {
	dir, err := root.OpenFile(path.Dir(h.Name), os.O_RDONLY|onlyDir, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Mkfifoat(int(dir.Fd()), path.Base(h.Name), 0o600); err != nil {
		return os.NewSyscallError("mkfifo", err)
	}
	pipe, err := root.OpenFile(h.Name, os.O_RDWR|noBlock, 0)
	if err != nil {
		return err
	}
	defer pipe.Close()
	if info, err := pipe.Stat(); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return cmp.Or(err, errors.New("it was replaced meanwhile"))
	}
	return pipe.Chmod(fs.FileMode(h.Mode).Perm())
}
