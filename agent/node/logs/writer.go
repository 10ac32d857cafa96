package logs

import (
	"errors"
	"os"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

const (
	// A segment is this part of the limit, within the two bounds. A reader reads a whole one at a time.
	segmentsInLimit = 32
	minSegment      = 128 << 10
	maxSegment      = 4 << 20
	// block is what a file's size is rounded up to, so that the limit holds for du too.
	block = 4 << 10
)

// Writer appends to one log. It is not for concurrent use.
type Writer struct {
	dir   string
	limit int64
	end   position
	kept  []segment
	used  int64
	// last is the file of the last of kept, or nil if the next record begins another.
	last *os.File
}

type segment struct {
	start position
	bytes int64
}

func onDisk(bytes int64) int64 { return (bytes + block - 1) / block * block }

// OpenWriter goes on with the log that is in a directory, if any. A limit of zero is the default.
func OpenWriter(dir string, limit structs.Bytes) (*Writer, error) {
	if limit == 0 {
		limit = structs.DefaultLogLimit
	}
	w := &Writer{dir: dir, limit: int64(limit)}
	starts, err := segments(dir)
	if err != nil || len(starts) == 0 {
		return w, err
	}
	for _, start := range starts {
		info, err := os.Stat(segmentPath(dir, start))
		if err != nil {
			return nil, err
		}
		w.kept, w.used = append(w.kept, segment{start, info.Size()}), w.used+onDisk(info.Size())
	}
	w.end = starts[len(starts)-1]
	last, err := readSegment(dir, w.end)
	for _, r := range last {
		w.end[r.stream] += int64(len(r.data))
	}
	return w, err
}

// Write takes up to MaxRecordBytes. What it fails to keep shows to readers as dropped.
func (w *Writer) Write(stream Stream, at structs.Time, data []byte) error {
	err := w.append(record{stream, at, data}.appendTo(make([]byte, 0, headerBytes+len(data))))
	if w.end[stream] += int64(len(data)); err != nil {
		return errors.Join(err, w.Close()) // no record may follow a torn one
	}
	return nil
}

func (w *Writer) append(encoded []byte) error {
	size := int64(len(encoded))
	if w.last == nil || w.kept[len(w.kept)-1].bytes+size > min(max(w.limit/segmentsInLimit, minSegment), maxSegment) {
		if err := w.beginSegment(); err != nil {
			return err
		}
	}
	for w.used+onDisk(size) > w.limit && len(w.kept) > 1 {
		if err := w.remove(0); err != nil {
			return err
		}
	}
	n, err := w.last.Write(encoded)
	last := &w.kept[len(w.kept)-1]
	w.used += onDisk(last.bytes+int64(n)) - onDisk(last.bytes)
	last.bytes += int64(n)
	return err
}

func (w *Writer) beginSegment() (err error) {
	if err := w.Close(); err != nil {
		return err
	}
	// One with no whole record has the name of the next, or is one of many that a full disk would leave.
	if i := len(w.kept) - 1; i >= 0 && (w.kept[i].bytes == 0 || w.kept[i].start == w.end) {
		if err := w.remove(i); err != nil {
			return err
		}
	}
	if w.last, err = os.OpenFile(segmentPath(w.dir, w.end), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		w.kept = append(w.kept, segment{start: w.end})
	}
	return err
}

func (w *Writer) remove(i int) error {
	if err := unlessMissing(os.Remove(segmentPath(w.dir, w.kept[i].start))); err != nil {
		return err
	}
	w.used -= onDisk(w.kept[i].bytes)
	w.kept = slices.Delete(w.kept, i, i+1)
	return nil
}

// Close may be followed by more writes.
func (w *Writer) Close() (err error) {
	if w.last != nil {
		err, w.last = w.last.Close(), nil
	}
	return err
}
