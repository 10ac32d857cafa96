package api

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// LogPosition is a place in a container's output. The zero value is the start.
type LogPosition struct{ Stdout, Stderr int64 }

// LogChunk is a piece of a container's output.
type LogChunk struct {
	Stdout, Stderr []byte
	// StdoutSkipped and StderrSkipped count the bytes just before this chunk that were
	// dropped to keep the output within its limit.
	StdoutSkipped, StderrSkipped int64
	// Sought is set if they were passed over for LogOptions instead.
	Sought bool `json:",omitempty"`
	// Pieces divides both streams into the order in which they arrived. A container that an earlier build started has none.
	Pieces []LogPiece `json:",omitempty"`
	// More is set if output beyond this chunk has been written already.
	More bool
	// Done is set if the container has ended and this chunk is the last.
	Done bool
	// Next is where the following chunk starts.
	Next LogPosition `json:"-"`
}

// Logs reads a container's output from a position. If there is none yet it waits
// for some, up to wait or a few seconds, whichever is less.
func (c *Client) Logs(ctx context.Context, container string, from LogPosition, wait time.Duration) (LogChunk, error) {
	return c.logs(ctx, container, from, wait, LogOptions{})
}

func (c *Client) logs(ctx context.Context, container string, from LogPosition, wait time.Duration, opts LogOptions) (LogChunk, error) {
	query := url.Values{"stdout": {strconv.FormatInt(from.Stdout, 10)}, "stderr": {strconv.FormatInt(from.Stderr, 10)}, "wait": {wait.String()}}
	if opts.Tail != nil {
		query.Set("tail", strconv.Itoa(max(*opts.Tail, 1)))
	}
	if opts.Task != "" {
		query.Set("task", opts.Task)
	}
	if !opts.Since.IsZero() {
		query.Set("since", opts.Since.UTC().Format(time.RFC3339Nano))
	}
	chunk, _, err := get[LogChunk](ctx, c, "/v1/container/"+container+"/logs", query)
	chunk.Next = LogPosition{
		Stdout: from.Stdout + chunk.StdoutSkipped + int64(len(chunk.Stdout)),
		Stderr: from.Stderr + chunk.StderrSkipped + int64(len(chunk.Stderr)),
	}
	return chunk, err
}

const logWait = 3 * time.Second

// LogOptions select a part of a container's output.
type LogOptions struct {
	// Follow goes on until the container ends.
	Follow bool
	// Since leaves out what arrived before it, by the node's clock.
	Since time.Time
	// Tail, if set, keeps only so many last lines of what is there at the start.
	Tail *int
	// Task names an init, sidecar or cleanup task, whose output is apart from the program's.
	Task string
	// From is where to begin.
	From LogPosition
}

// LogEntry is some bytes of one stream. At is zero for a container that an earlier build started.
type LogEntry struct {
	Stderr bool
	At     time.Time
	Data   []byte
	// Offset is where Data begins in its stream. Only ReadLogs sets it.
	Offset int64
}

// Entries returns the chunk's output in order of arrival.
func (c LogChunk) Entries() (entries []LogEntry) {
	rest := map[bool][]byte{false: c.Stdout, true: c.Stderr}
	for _, piece := range c.Pieces {
		size := min(max(piece.Bytes, 0), len(rest[piece.Stderr]))
		entries = append(entries, LogEntry{Stderr: piece.Stderr, At: piece.At, Data: rest[piece.Stderr][:size:size]})
		rest[piece.Stderr] = rest[piece.Stderr][size:]
	}
	for _, stderr := range []bool{false, true} {
		if len(rest[stderr]) > 0 {
			entries = append(entries, LogEntry{Stderr: stderr, Data: rest[stderr]})
		}
	}
	return entries
}

func (c LogChunk) entriesWithOffsets() []LogEntry {
	entries, next := c.Entries(), map[bool]int64{false: c.Next.Stdout - int64(len(c.Stdout)), true: c.Next.Stderr - int64(len(c.Stderr))}
	for i, e := range entries {
		entries[i].Offset = next[e.Stderr]
		next[e.Stderr] += int64(len(e.Data))
	}
	return entries
}

// CopyLogs writes a container's output: all that there is so far or, if following, until it ends.
func (f Follower) CopyLogs(ctx context.Context, c *Container, following bool, stdout, stderr io.Writer) error {
	return f.ReadLogs(ctx, c, LogOptions{Follow: following}, func(e LogEntry) (err error) {
		if e.Stderr {
			_, err = stderr.Write(e.Data)
		} else {
			_, err = stdout.Write(e.Data)
		}
		return err
	})
}

// ReadLogs passes a container's output to see, in order of arrival.
func (f Follower) ReadLogs(ctx context.Context, c *Container, opts LogOptions, see func(LogEntry) error) error {
	var (
		next    = opts.From
		backlog tail
		// seek is only for the first chunk. The node would otherwise skip whatever a slow reader has fallen behind by.
		seek    = opts
		untimed bool
	)
	for ; ; seek = (LogOptions{Task: opts.Task}) {
		chunk, err := f.readChunk(ctx, c, next, opts, seek)
		if err != nil {
			return err
		}
		if skipped := chunk.StdoutSkipped + chunk.StderrSkipped; skipped > 0 && !chunk.Sought {
			f.Note("%s: %s of output was dropped to stay within log_limit", c.ID, structs.Bytes(skipped))
			if f.Dropped != nil {
				f.Dropped()
			}
		}
		entries := slices.DeleteFunc(chunk.entriesWithOffsets(), func(e LogEntry) bool { return !e.At.IsZero() && e.At.Before(opts.Since) })
		if !untimed && !opts.Since.IsZero() && len(entries) > 0 && len(chunk.Pieces) == 0 {
			untimed = true
			f.Note("%s: an earlier build started it, so its output has no times, and none is left out for them", c.ID)
		}
		if opts.Tail != nil {
			if backlog.keep(entries, *opts.Tail); chunk.More {
				entries = nil
			} else {
				entries, opts.Tail = backlog.entries, nil
			}
		}
		for _, e := range entries {
			if err := see(e); err != nil {
				return err
			}
		}
		if next = chunk.Next; chunk.Done || !opts.Follow && !chunk.More {
			return nil
		}
	}
}

// readChunk waits for output, and retries, only while it follows a container.
func (f Follower) readChunk(ctx context.Context, c *Container, from LogPosition, opts, seek LogOptions) (chunk LogChunk, err error) {
	wait := time.Duration(0)
	if opts.Follow && opts.Tail == nil {
		wait = logWait
	}
	read := func() (err error) {
		chunk, err = f.Client.logs(ctx, c.ID, from, wait, seek)
		return err
	}
	if opts.Follow && !c.Ended() {
		err = f.Persist(ctx, read)
	} else {
		err = read()
	}
	return chunk, err
}

// tail holds the last lines of some output. Each entry is at most one line.
type tail struct {
	entries []LogEntry
	// ended counts those that end a line.
	ended int
}

func endsLine(e LogEntry) bool { return bytes.HasSuffix(e.Data, []byte("\n")) }

func (t *tail) keep(more []LogEntry, lines int) {
	for _, e := range more {
		for e.Data = range bytes.Lines(e.Data) {
			if t.entries = append(t.entries, e); endsLine(e) {
				t.ended++
			}
			e.Offset += int64(len(e.Data))
		}
	}
	if n := len(t.entries); n > 0 && !endsLine(t.entries[n-1]) {
		lines-- // the unfinished one
	}
	for t.ended > lines && len(t.entries) > 0 {
		if endsLine(t.entries[0]) {
			t.ended--
		}
		t.entries = t.entries[1:]
	}
}
