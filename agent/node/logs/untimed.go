package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/structs/wire"
)

// untimedNames are the files that a container of format 1 writes itself.
var untimedNames = [...]string{Stdout: "stdout", Stderr: "stderr"}

func readUntimed(dir string, q *wire.LogQuery) (wire.LogChunk, error) {
	stderr, errErr := readAt(filepath.Join(dir, untimedNames[Stderr]), q.StderrOffset, wire.MaxLogChunkBytes/2)
	stdout, outErr := readAt(filepath.Join(dir, untimedNames[Stdout]), q.StdoutOffset, wire.MaxLogChunkBytes-len(stderr.data))
	return wire.LogChunk{
		Stdout: stdout.data, Stderr: stderr.data, StdoutSkipped: stdout.skipped, StderrSkipped: stderr.skipped, More: stdout.more || stderr.more,
	}, errors.Join(outErr, errErr)
}

// part is some of one file.
type part struct {
	skipped int64
	data    []byte
	more    bool
}

// readAt takes a missing file for an empty one, since the container may never have started.
func readAt(path string, offset int64, limit int) (part, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return part{}, nil
	} else if err != nil {
		return part{}, err
	}
	defer file.Close()
	start := firstKept(file, offset)
	info, err := file.Stat()
	if err != nil || info.Size() <= start {
		return part{}, err
	}
	left := info.Size() - start
	data := make([]byte, min(left, int64(limit)))
	n, err := file.ReadAt(data, start)
	if errors.Is(err, io.EOF) {
		err = nil // the program has truncated its own output
	}
	freed := min(firstKept(file, start)-start, int64(n)) // during the read, which then saw zeros
	return part{skipped: start + freed - offset, data: data[freed:n], more: left > int64(limit)}, err
}
