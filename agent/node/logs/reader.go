package logs

import (
	"bytes"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Read returns the output beyond the query's offsets. It does not wait, and leaves Done to the caller.
func Read(dir string, q *wire.LogQuery) (chunk wire.LogChunk, _ error) {
	starts, err := segments(dir)
	if err != nil {
		return chunk, err
	} else if len(starts) == 0 {
		return readUntimed(dir, q)
	}
	asked := position{q.StdoutOffset, q.StderrOffset}
	from := asked
	if q.Tail > 0 || q.Since != 0 {
		sought, err := seek(dir, starts, q)
		if err != nil {
			return chunk, err
		}
		from = position{max(from[Stdout], sought[Stdout]), max(from[Stderr], sought[Stderr])}
		chunk.Sought = sought != starts[0]
	}
	for len(starts) > 1 && from.reaches(starts[1]) {
		starts = starts[1:]
	}
	out := excerpt{chunk: chunk, start: from, next: from}
	for _, start := range starts {
		segment, err := readSegment(dir, start)
		if err != nil {
			return chunk, err
		}
		for at, r := range segment {
			if !out.take(at, r) {
				out.chunk.More = true
				return out.after(asked), nil
			}
		}
	}
	return out.after(asked), nil
}

// excerpt is a run of output with no gap, from start to next.
type excerpt struct {
	chunk       wire.LogChunk
	start, next position
}

// take adds what is new of a record, and reports false if that is for the next chunk.
func (e *excerpt) take(at position, r record) bool {
	known := max(e.next[r.stream]-at[r.stream], 0)
	if known >= int64(len(r.data)) {
		return true
	}
	c, data := &e.chunk, r.data[known:]
	switch {
	case len(c.Pieces) == 0:
		e.start = position{max(e.next[Stdout], at[Stdout]), max(e.next[Stderr], at[Stderr])}
		e.next = e.start
	case !e.next.reaches(at), len(c.Pieces) == wire.MaxLogPieces, len(c.Stdout)+len(c.Stderr)+len(data) > wire.MaxLogChunkBytes:
		return false
	}
	if e.next[r.stream] += int64(len(data)); r.stream == Stderr {
		c.Stderr = append(c.Stderr, data...)
	} else {
		c.Stdout = append(c.Stdout, data...)
	}
	c.Pieces = append(c.Pieces, wire.LogPiece{Stderr: r.stream == Stderr, Bytes: len(data), At: r.at})
	return true
}

func (e *excerpt) after(asked position) wire.LogChunk {
	e.chunk.StdoutSkipped, e.chunk.StderrSkipped = e.start[Stdout]-asked[Stdout], e.start[Stderr]-asked[Stderr]
	return e.chunk
}

// seek returns a position before which the query wants nothing.
func seek(dir string, starts []position, q *wire.LogQuery) (position, error) {
	type mark struct {
		end   position
		lines int
		at    structs.Time
	}
	lines := 0
	for _, start := range slices.Backward(starts) {
		segment, err := readSegment(dir, start)
		if err != nil {
			return start, err
		}
		var marks []mark
		for end, r := range segment {
			end[r.stream] += int64(len(r.data))
			marks = append(marks, mark{end, bytes.Count(r.data, []byte("\n")), r.at})
		}
		for _, m := range slices.Backward(marks) {
			// The first line of each stream from here on may lack its start.
			if m.at < q.Since || q.Tail > 0 && lines >= q.Tail+2 {
				return m.end, nil
			}
			lines += m.lines
		}
	}
	return starts[0], nil
}
