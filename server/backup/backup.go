// Package backup saves a server's state on a schedule. Each server does, so a backup outlives any one of them.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/rpc"
)

// catchUpPause is how often a server that has just started looks whether it can save yet.
const catchUpPause = time.Second

var lastBackup = promauto.NewGauge(prometheus.GaugeOpts{
	Name: "muster_snapshot_current_timestamp_seconds", Help: "When the newest scheduled snapshot was last known to be current.",
})

// Schedule saves one server's snapshots.
type Schedule struct {
	Dir, Node string
	Interval  time.Duration
	Retain    int
	// Snapshot returns the state's index and its writer, or 0 until the server has caught up.
	Snapshot func() (index uint64, write func(io.Writer) error)
	Logger   *slog.Logger

	saved uint64
}

func (s *Schedule) prefix() string { return url.PathEscape(s.Node) + "-" }

// Prepare makes the directory, and fails if it cannot be written.
func (s *Schedule) Prepare() error {
	if err := cmp.Or(os.MkdirAll(s.Dir, 0o700), datadir.Probe(filepath.Join(s.Dir, "."+s.prefix()+"probe"))); err != nil {
		return fmt.Errorf("cannot write snapshots: %w; give another -snapshot-dir", err)
	}
	return nil
}

// Run saves as soon as it can, or a server that restarts often would never get to it.
func (s *Schedule) Run(ctx context.Context) error {
	for pause := catchUpPause; rpc.Sleep(ctx, pause); {
		index, write := s.Snapshot()
		if index == 0 {
			continue
		}
		pause = s.Interval
		if index != s.saved {
			name := fmt.Sprintf("%s%s-%012d.snap", s.prefix(), time.Now().UTC().Format("20060102T150405Z"), index)
			if err := atomicfile.Write(filepath.Join(s.Dir, name), 0o600, write); err != nil {
				s.Logger.Error("could not save a snapshot", "error", err)
				continue
			}
			if s.saved = index; s.prune(name) != nil {
				s.Logger.Warn("could not remove old snapshots", "directory", s.Dir)
			}
		}
		lastBackup.SetToCurrentTime()
	}
	return nil
}

// prune removes only files that this node named, since the directory may hold others.
// Those that are dated after the newest go first, or after the clock was set back they would crowd out all that follow.
func (s *Schedule) prune(newest string) error {
	own := regexp.MustCompile(`^` + regexp.QuoteMeta(s.prefix()) + `\d{8}T\d{6}Z-\d+\.snap$`)
	entries, err := os.ReadDir(s.Dir)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == newest || !own.MatchString(entry.Name()) })
	if later := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() > newest }); later > 0 {
		entries = slices.Concat(entries[later:], entries[:later])
	}
	for _, old := range entries[:max(len(entries)+1-s.Retain, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(s.Dir, old.Name())))
	}
	return err
}
