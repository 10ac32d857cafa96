package gossip

import (
	"context"
	"log"
	"log/slog"
	"strings"
)

// libraryLogger turns serf's and memberlist's lines, such as "[WARN] serf: text", into records.
func libraryLogger(logger *slog.Logger) *log.Logger { return log.New(lineWriter{logger}, "", 0) }

type lineWriter struct{ log *slog.Logger }

// The libraries' information is about members, which the pool logs itself.
var lineLevels = map[string]slog.Level{
	"[DEBUG]": slog.LevelDebug - 4, "[INFO]": slog.LevelDebug, "[WARN]": slog.LevelWarn, "[ERR]": slog.LevelError, "[ERROR]": slog.LevelError,
}

func (w lineWriter) Write(line []byte) (int, error) {
	tag, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	w.log.Log(context.Background(), lineLevels[tag], text)
	return len(line), nil
}
