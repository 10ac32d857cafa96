package api

import (
	"context"
	"net/url"
	"strconv"
	"time"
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
