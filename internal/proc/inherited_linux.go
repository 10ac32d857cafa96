package proc

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// HideInherited keeps the descriptors that this process was started with, but for the standard three, from the programs that it starts.
func HideInherited() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	return err
}
