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
	stderr, moreErr, errErr := readAt(filepath.Join(dir, stderrName), q.StderrOffset, structs.MaxLogChunkBytes/2)
	stdout, moreOut, outErr := readAt(filepath.Join(dir, stdoutName), q.StdoutOffset, structs.MaxLogChunkBytes-len(stderr))
	return structs.LogChunk{Stdout: stdout, Stderr: stderr, More: moreOut || moreErr}, errors.Join(outErr, errErr)
}

// readAt takes a missing file for an empty one, since the container may never have started.
func readAt(path string, offset int64, limit int) (data []byte, more bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() <= offset {
		return nil, false, err
	}
	left := info.Size() - offset
	data = make([]byte, min(left, int64(limit)))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil // the program has truncated its own output
	}
	return data[:n], left > int64(limit), err
}
