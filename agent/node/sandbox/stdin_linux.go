package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// SharePipe names a pipe of this process, so that a keeper can open it.
func SharePipe(pipe *os.File) (SharedPipe, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(pipe.Fd()), &stat); err != nil {
		return SharedPipe{}, os.NewSyscallError("fstat", err)
	}
	return SharedPipe{Path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), pipe.Fd()), Inode: stat.Ino}, nil
}

// Open returns the end that mode asks for.
func (p SharedPipe) Open(mode int) (*os.File, error) {
	var stat unix.Stat_t
	if err := unix.Stat(p.Path, &stat); err != nil || stat.Ino != p.Inode || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, errors.New("its input was closed before it could start: the agent has restarted, or lost touch with the caller")
	}
	return os.OpenFile(p.Path, mode, 0)
}
