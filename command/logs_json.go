package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/api"
)

// logRecord is one line of a container's output.
type logRecord struct {
	Time                                time.Time `json:",omitzero"`
	Node, Queue, Application, Container string
	Task                                string `json:",omitempty"`
	Index, Revision                     int
	Labels                              map[string]string `json:",omitempty"`
	// Stream is "stdout" or "stderr". With Container, Task and Offset, it tells a line that is sent twice.
	Stream string
	Offset int64
	Line   string
}

// printing keeps the records of several containers from mixing, however long they are.
var printing sync.Mutex

func (in *invocation) labelsOf(application string) (map[string]string, error) {
	app, _, err := in.client.Application(in.ctx, application, api.Query{})
	if api.CodeOf(err) == api.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return app.Labels, nil
}

// printRecords prints a container's output as JSON, a line for each of its own. It moves the cursor only past whole lines that are printed.
func (in *invocation) printRecords(ctx context.Context, c *api.Container, view logView) error {
	record := logRecord{Node: c.Node, Queue: c.Queue, Application: c.Application, Container: c.ID, Task: view.Task, Index: c.Index, Revision: c.Revision, Labels: view.labels}
	// unfinished has the start of a line, for stdout and for stderr.
	unfinished := map[bool]*api.LogEntry{false: {}, true: {Stderr: true}}
	flush := func(line *api.LogEntry) error {
		if len(line.Data) == 0 {
			return nil
		}
		record.Stream = map[bool]string{false: "stdout", true: "stderr"}[line.Stderr]
		record.Time, record.Offset, record.Line = line.At.UTC(), line.Offset, strings.TrimSuffix(string(line.Data), "\n")
		printing.Lock()
		defer printing.Unlock()
		if err := json.NewEncoder(in.stdout).Encode(record); err != nil {
			return err
		}
		view.cursor.advance(path.Join(c.ID, view.Task), line.Stderr, line.Offset+int64(len(line.Data)))
		line.Data = line.Data[:0]
		return nil
	}
	err := in.follower().ReadLogs(ctx, c, view.LogOptions, func(e api.LogEntry) (err error) {
		line := unfinished[e.Stderr]
		if line.Offset+int64(len(line.Data)) != e.Offset { // the rest of that line was dropped
			err = flush(line)
		}
		for part := range bytes.Lines(e.Data) {
			if len(line.Data) == 0 {
				line.At, line.Offset = e.At, e.Offset
			}
			line.Data, e.Offset = append(line.Data, part...), e.Offset+int64(len(part))
			if bytes.HasSuffix(part, []byte("\n")) || len(line.Data) >= maxLineBytes {
				err = cmp.Or(err, flush(line))
			}
		}
		return err
	})
	if err == nil && (view.Follow || c.Ended() || view.cursor == nil) { // otherwise the next run has the whole line
		err = cmp.Or(flush(unfinished[false]), flush(unfinished[true]))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.ID, err)
	}
	return nil
}
