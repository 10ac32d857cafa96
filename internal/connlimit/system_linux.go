package connlimit

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// descriptors returns how many files the process may have open. Go has raised that to the hard limit.
func descriptors() uint64 {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return limit.Cur
}

// limitStall sets an option that accepted connections inherit.
func limitStall(fd uintptr, stall time.Duration) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stall.Milliseconds())))
}
