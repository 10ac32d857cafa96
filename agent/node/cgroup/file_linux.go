package cgroup

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// These serve every container's start and end. They take three system calls a file, where
// the library's, with its checks and the poller's, take about ten.

// open fails with os.ErrNotExist if dir is "".
func open(dir, file string, flags int) (int, error) {
	if dir == "" {
		return 0, os.ErrNotExist
	}
	return unix.Open(dir+"/"+file, flags|unix.O_CLOEXEC, 0)
}

func write(dir, file string, value int64) error {
	fd, err := open(dir, file, unix.O_WRONLY)
	if err == nil {
		defer unix.Close(fd)
		// Setting a limit on memory gives way to any signal, such as a child's end.
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Write(fd, strconv.AppendInt(nil, value, 10))
		}
	}
	if err != nil {
		return fmt.Errorf("write %d to %s/%s: %w", value, dir, file, err)
	}
	return nil
}

// read returns the number that follows a key, or without a key the file's only one. It returns 0 if there is none.
func read(dir, file, key string) uint64 {
	fd, err := open(dir, file, unix.O_RDONLY)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	n, _ := unix.Read(fd, buffer[:])
	for line := range strings.Lines(string(buffer[:max(n, 0)])) {
		if text, found := strings.CutPrefix(line, key); found {
			if value, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil {
				return value
			}
		}
	}
	return 0
}
