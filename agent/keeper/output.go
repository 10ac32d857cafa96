package keeper

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/structs"
)

// Output reads what a container has written beyond the query's offsets. It does
// not wait, and leaves Done to the caller.
func (s Store) Output(q *structs.LogQuery) (structs.LogChunk, error) {
	if err := checkID(q.Container); err != nil {
		return structs.LogChunk{}, err
	}
	dir := s.Dir(q.Container)
	stderr, errErr := readAt(filepath.Join(dir, stderrName), q.StderrOffset, structs.MaxLogChunkBytes/2)
	stdout, outErr := readAt(filepath.Join(dir, stdoutName), q.StdoutOffset, structs.MaxLogChunkBytes-len(stderr.data))
	return structs.LogChunk{
		Stdout: stdout.data, Stderr: stderr.data, StdoutSkipped: stdout.skipped, StderrSkipped: stderr.skipped, More: stdout.more || stderr.more,
	}, errors.Join(outErr, errErr)
}

// excerpt is a part of one file.
type excerpt struct {
	skipped int64
	data    []byte
	more    bool
}

// readAt takes a missing file for an empty one, since the container may never have started.
func readAt(path string, offset int64, limit int) (excerpt, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return excerpt{}, nil
	} else if err != nil {
		return excerpt{}, err
	}
	defer file.Close()
	start := firstKept(file, offset)
	info, err := file.Stat()
	if err != nil || info.Size() <= start {
		return excerpt{}, err
	}
	left := info.Size() - start
	data := make([]byte, min(left, int64(limit)))
	n, err := file.ReadAt(data, start)
	if errors.Is(err, io.EOF) {
		err = nil // the program has truncated its own output
	}
	freed := min(firstKept(file, start)-start, int64(n)) // during the read, which then saw zeros
	return excerpt{skipped: start + freed - offset, data: data[freed:n], more: left > int64(limit)}, err
}
