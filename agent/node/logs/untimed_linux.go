package logs

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// trimUnit is a multiple of every file system's block, so that a hole has no zeroed edge.
const trimUnit = 128 << 10

// TrimUntimed keeps the files of a container of format 1 within its limit.
func TrimUntimed(dir string, limit structs.Bytes) (err error) {
	for _, name := range untimedNames {
		err = errors.Join(err, unlessMissing(trim(filepath.Join(dir, name), int64(limit))))
	}
	return err
}

// trim frees the start of a file that takes more than limit. The file keeps its length,
// so its writer is not disturbed and readers' offsets stay valid.
func trim(path string, limit int64) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || limit == 0 || stat.Size <= limit || stat.Blocks*512 <= limit {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	excess := ((stat.Size-limit)/trimUnit + 1) * trimUnit
	return os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, excess))
}

// firstKept returns the first offset, from the given one on, that trim has not freed.
func firstKept(file *os.File, offset int64) int64 {
	if kept, err := file.Seek(offset, unix.SEEK_DATA); err == nil {
		return kept
	}
	return offset
}
