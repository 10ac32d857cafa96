//go:build amd64 || arm64

package launcher

import "golang.org/x/sys/unix"

const codeBytes = 320

//nolint:unused // the assembly uses them
const (
	listProtection = unix.PROT_READ | unix.PROT_WRITE
	listMapping    = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE | unix.MAP_FIXED

	sysMmap, sysRead, sysExit = unix.SYS_MMAP, unix.SYS_READ, unix.SYS_EXIT_GROUP
)

// entry is never called. It refers to no symbol, so a copy of its code runs anywhere.
func entry() //nolint:unused // code, which is in assembly, takes its address

// code returns the code of entry, and whatever follows that.
func code() *[codeBytes]byte

// Code returns all the instructions of a launcher, or nil on a processor that there are none for.
func Code() []byte { return code()[:] }
