package proc

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// A mark is kept as the soft limit on file locks, which Linux has long ceased to enforce. Descendants keep it through
// setsid, a double fork, an empty environment and a changed title, and it can be set with no privilege.

// StartMarked has the processes that start starts carry a mark, or with 0 none. It changes the whole process meanwhile.
// Where the hard limit is lower than the mark, they carry none.
func StartMarked(mark uint64, start func() error) error {
	var own unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &own) != nil {
		return start()
	}
	if unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: cmp.Or(mark, own.Max), Max: own.Max}) == nil {
		defer unix.Setrlimit(unix.RLIMIT_LOCKS, &own) //nolint:errcheck // it was in force a moment ago
	}
	return start()
}

// Marked lists the processes with a mark, among those whose limits this one may read.
func Marked(mark uint64) []int {
	return all(func(pid int) bool {
		var limit unix.Rlimit
		return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == mark
	})
}
