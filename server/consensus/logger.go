package consensus

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// libraryLogger returns a logger for Raft or autopilot that writes to log.
func libraryLogger(log *slog.Logger, name string) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(slogSink{log.With("part", name)})
	return logger
}

type slogSink struct{ log *slog.Logger }

var slogLevels = map[hclog.Level]slog.Level{
	hclog.Trace: slog.LevelDebug - 4, hclog.Debug: slog.LevelDebug, hclog.Warn: slog.LevelWarn, hclog.Error: slog.LevelError,
}

func (s slogSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	for i, arg := range args {
		switch value := arg.(type) {
		case hclog.Format:
			args[i] = fmt.Sprintf(value[0].(string), value[1:]...)
		case fmt.Stringer:
			args[i] = value.String()
		}
	}
	s.log.Log(context.Background(), slogLevels[level], message, args...)
}
