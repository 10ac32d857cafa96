package command

import (
	"bytes"
	"io"
	"regexp"
	"time"

	"github.com/muster-cluster/muster/api"
)

// maxLineBytes is where a line that has no end is broken.
const maxLineBytes = 64 << 10

const timestampLayout = "2006-01-02T15:04:05.000Z"

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// logWriter writes whole lines, each after a prefix, so that those of several containers do not mix.
// A terminal gets no escape codes. With no prefix, times or terminal, the bytes pass as they are.
type logWriter struct {
	to                   io.Writer
	terminal, timestamps bool
	prefix               string
	// partial is an unfinished line, and began is when that did.
	partial []byte
	began   time.Time
}

func newLogWriter(to io.Writer, prefix string, timestamps bool) *logWriter {
	return &logWriter{to: to, terminal: isTerminal(to), prefix: prefix, timestamps: timestamps}
}

func (w *logWriter) write(e api.LogEntry) error {
	if w.prefix == "" && !w.terminal && !w.timestamps {
		_, err := w.to.Write(e.Data)
		return err
	}
	if len(w.partial) == 0 {
		w.began = e.At
	}
	var out []byte
	for line := range bytes.Lines(append(w.partial, e.Data...)) {
		if w.partial = nil; !bytes.HasSuffix(line, []byte("\n")) && len(line) < maxLineBytes {
			w.partial = line
		} else {
			out, w.began = append(out, w.format(line)...), e.At
		}
	}
	_, err := w.to.Write(out)
	return err
}

func (w *logWriter) format(line []byte) string {
	text := w.prefix
	if w.timestamps && w.began.IsZero() {
		text += "- "
	} else if w.timestamps {
		text += w.began.UTC().Format(timestampLayout) + " "
	}
	text += string(bytes.TrimSuffix(line, []byte("\n"))) + "\n"
	if w.terminal {
		return printable(colourCode.ReplaceAllString(text, ""))
	}
	return text
}

func (w *logWriter) flush() {
	if len(w.partial) > 0 {
		_, _ = io.WriteString(w.to, w.format(w.partial)) // there is nowhere left to say that it failed
	}
}
