package volume

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// nextData returns where a file next has data, or io.EOF.
func nextData(file *os.File, from int64) (int64, error) {
	at, err := unix.Seek(int(file.Fd()), from, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return 0, io.EOF
	}
	return at, os.NewSyscallError("lseek", err)
}

func punchHole(file *os.File, offset, length int64) error {
	return os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length))
}

// stampOf also brings the header up to date. A write through a mapping changes a file's times only if it finds
// the page clean, so while the file is in use its pages are written first. Only some file systems are known to work so; on others, such as tmpfs, every pass reads every file.
func stampOf(file *os.File, h *tar.Header, inUse bool) (stamp, error) {
	var (
		fd     = int(file.Fd())
		stat   unix.Stat_t
		system unix.Statfs_t
	)
	if inUse {
		if err := unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
			return stamp{}, os.NewSyscallError("sync_file_range", err)
		}
	}
	if err := cmp.Or(unix.Fstat(fd, &stat), unix.Fstatfs(fd, &system)); err != nil {
		return stamp{}, os.NewSyscallError("stat", err)
	}
	h.Size, h.ModTime = stat.Size, time.Unix(stat.Mtim.Unix())
	if !slices.Contains([]int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC}, int64(system.Type)) { //nolint:unconvert // its type differs between machines
		return stamp{}, nil
	}
	return stamp{inode: stat.Ino, size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano()}, nil
}

// limitStalls ends a connection on which what was sent goes unanswered. Keep-alives cover only one that is idle.
func limitStalls(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stallTimeout.Milliseconds())) // without it, TCP gives up later
	})
}
