package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// procStat is what the keeper needs of /proc/PID/stat.
type procStat struct {
	parent int
	ticks  uint64
	// dead is set for a zombie that has no thread left.
	dead bool
}

func readStat(pid int) (procStat, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return procStat{}, err
	}
	// The fields are numbered as in proc(5). The second is a name that may hold anything.
	const state, parent, threads, startTime = 3, 4, 20, 22
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= startTime-state {
		return procStat{}, fmt.Errorf("/proc/%d/stat is too short: %q", pid, data)
	}
	field := func(number int) string { return fields[number-state] }
	parentPID, parentErr := strconv.Atoi(field(parent))
	ticks, ticksErr := strconv.ParseUint(field(startTime), 10, 64)
	dead := field(state) == "X" || field(state) == "Z" && field(threads) == "1"
	return procStat{parent: parentPID, ticks: ticks, dead: dead}, errors.Join(parentErr, ticksErr)
}

func childrenOf(parent int) (children []int) {
	entries, _ := os.ReadDir("/proc") // newKeeper has shown that it can be read
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if stat, err := readStat(pid); err == nil && stat.parent == parent {
				children = append(children, pid)
			}
		}
	}
	return children
}

func readBootID() (string, error) {
	data, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("containers need /proc to be mounted: %w", err)
	}
	return string(bytes.TrimSpace(data)), nil
}

// endedChild returns a child that has ended, or 0, and leaves it unreaped.
func endedChild() (int, error) {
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
