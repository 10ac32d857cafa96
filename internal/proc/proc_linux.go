package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Stat is part of /proc/PID/stat.
type Stat struct {
	Parent int
	// Ticks is the start time, in clock ticks since boot.
	Ticks uint64
	// Dead is set for a zombie that has no thread left.
	Dead bool
}

// ReadStat fails if the process does not exist.
func ReadStat(pid int) (Stat, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Stat{}, err
	}
	// The fields are numbered as in proc(5). The second is a name that may hold anything.
	const state, parent, threads, startTime = 3, 4, 20, 22
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= startTime-state {
		return Stat{}, fmt.Errorf("/proc/%d/stat is too short: %q", pid, data)
	}
	field := func(number int) string { return fields[number-state] }
	parentPID, parentErr := strconv.Atoi(field(parent))
	ticks, ticksErr := strconv.ParseUint(field(startTime), 10, 64)
	dead := field(state) == "X" || field(state) == "Z" && field(threads) == "1"
	return Stat{Parent: parentPID, Ticks: ticks, Dead: dead}, errors.Join(parentErr, ticksErr)
}

// ChildrenOf lists the children of a process.
func ChildrenOf(parent int) []int {
	return all(func(pid int) bool {
		stat, err := ReadStat(pid)
		return err == nil && stat.Parent == parent
	})
}

func all(matching func(pid int) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it there are none to find
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && matching(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// BootID differs for each boot of the machine.
func BootID() (string, error) {
	data, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("containers need /proc to be mounted: %w", err)
	}
	return string(bytes.TrimSpace(data)), nil
}

// EndedChild returns a child that has ended, or 0, and leaves it unreaped.
func EndedChild() (int, error) {
	// childInfo is the start of siginfo_t for a child, whose pid package unix does not expose.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return int((*childInfo)(unsafe.Pointer(&info)).pid), err
}

// IsRunning reports whether the process that started at ticks is alive, and true if it cannot tell.
func IsRunning(pid int, ticks uint64) bool {
	stat, err := ReadStat(pid)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ESRCH)
	}
	return stat.Ticks == ticks && !stat.Dead
}

// SocketPair returns a connection, and its other end for a child to inherit.
func SocketPair() (net.Conn, *os.File, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "parent")
	conn, err := ConnOf(pair[0])
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn, theirs, nil
}

// ConnOf takes over a socket's descriptor.
func ConnOf(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// AtSocket names a socket through a descriptor of its directory, since an address holds 108 bytes and a path may be longer.
func AtSocket[T any](path string, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))})
}
