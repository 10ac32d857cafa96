package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ShareStdin names a pipe of this process, so that a keeper can give it to a program.
func ShareStdin(pipe *os.File) (*Stdin, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(pipe.Fd()), &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	return &Stdin{Path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), pipe.Fd()), Inode: stat.Ino}, nil
}

// Open is for the keeper.
func (s *Stdin) Open() (*os.File, error) {
	var stat unix.Stat_t
	if err := unix.Stat(s.Path, &stat); err != nil || stat.Ino != s.Inode || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, errors.New("its input was closed before it could start: the agent has restarted, or lost touch with the caller")
	}
	return os.Open(s.Path)
}
