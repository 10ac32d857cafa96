// Package logs keeps a container's output: both streams in one log, in order of arrival, with times.
//
// The log is a row of segment files, of which the oldest is removed to make room. A segment is named
// by how many bytes each stream had before it, so a reader's two offsets stay valid.
package logs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/structs"
)

// Stream is one of a container's two.
type Stream byte

// The streams. Their numbers are stored.
const (
	Stdout Stream = iota
	Stderr
)

// position counts the bytes of each stream.
type position [2]int64

func (p position) reaches(other position) bool {
	return p[Stdout] >= other[Stdout] && p[Stderr] >= other[Stderr]
}

const (
	segmentName = "log-%016x-%016x"
	// A record is its stream, its time and its length, in big-endian, and then the bytes.
	headerBytes = 1 + 8 + 4
	// MaxRecordBytes bounds what is written at once.
	MaxRecordBytes = 32 << 10
)

type record struct {
	stream Stream
	at     structs.Time
	data   []byte
}

func (r record) appendTo(out []byte) []byte {
	out = binary.BigEndian.AppendUint64(append(out, byte(r.stream)), uint64(r.at))
	return append(binary.BigEndian.AppendUint32(out, uint32(len(r.data))), r.data...)
}

// records yields each whole record, and the position before it. The last may be half written, or torn for good.
func records(start position, content []byte) iter.Seq2[position, record] {
	return func(yield func(position, record) bool) {
		for len(content) >= headerBytes && Stream(content[0]) <= Stderr {
			size := binary.BigEndian.Uint32(content[9:])
			if size == 0 || int64(size) > int64(len(content)-headerBytes) {
				return
			}
			r := record{Stream(content[0]), structs.Time(binary.BigEndian.Uint64(content[1:])), content[headerBytes:][:size]}
			if !yield(start, r) {
				return
			}
			start[r.stream] += int64(size)
			content = content[headerBytes+int(size):]
		}
	}
}

func segmentPath(dir string, start position) string {
	return filepath.Join(dir, fmt.Sprintf(segmentName, start[Stdout], start[Stderr]))
}

// segments returns where each starts, oldest first. A container that never started has no directory.
func segments(dir string) (starts []position, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		var start position
		if _, other := fmt.Sscanf(entry.Name(), segmentName, &start[Stdout], &start[Stderr]); other == nil {
			starts = append(starts, start)
		}
	}
	return starts, unlessMissing(err)
}

// readSegment takes one that has just been removed for an empty one.
func readSegment(dir string, start position) (iter.Seq2[position, record], error) {
	content, err := os.ReadFile(segmentPath(dir, start))
	return records(start, content), unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
