package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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

// startBackups has a server save its own state on a schedule. Each server does, so a backup outlives any one of them.
func (a *agent) startBackups(s *stage) error {
	if a.cfg.Backups.Interval == 0 {
		return nil
	}
	b := &backups{agent: a, dir: cmp.Or(a.cfg.Backups.Dir, a.dir.Path("snapshots")), prefix: url.PathEscape(a.cfg.NodeName) + "-"}
	if err := cmp.Or(os.MkdirAll(b.dir, 0o700), datadir.Probe(filepath.Join(b.dir, "."+b.prefix+"probe"))); err != nil {
		return fmt.Errorf("cannot write snapshots: %w; give another -snapshot-dir", err)
	}
	s.start(b.run)
	return nil
}

type backups struct {
	*agent
	dir, prefix string
	saved       uint64
}

// run saves as soon as it can, or a server that restarts often would never get to it.
func (b *backups) run(ctx context.Context) error {
	for pause := catchUpPause; rpc.Sleep(ctx, pause); {
		index, write := b.server.Backup()
		if index == 0 {
			continue
		}
		pause = b.cfg.Backups.Interval
		if index != b.saved {
			name := fmt.Sprintf("%s%s-%012d.snap", b.prefix, time.Now().UTC().Format("20060102T150405Z"), index)
			if err := atomicfile.Write(filepath.Join(b.dir, name), 0o600, write); err != nil {
				b.log.Error("could not save a snapshot", "error", err)
				continue
			}
			if b.saved = index; b.prune() != nil {
				b.log.Warn("could not remove old snapshots", "directory", b.dir)
			}
		}
		lastBackup.SetToCurrentTime()
	}
	return nil
}

// prune removes only files that this node named, since the directory may hold others.
func (b *backups) prune() error {
	own := regexp.MustCompile(`^` + regexp.QuoteMeta(b.prefix) + `\d{8}T\d{6}Z-\d+\.snap$`)
	entries, err := os.ReadDir(b.dir)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !own.MatchString(entry.Name()) })
	for _, old := range entries[:max(len(entries)-b.cfg.Backups.Retain, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(b.dir, old.Name())))
	}
	return err
}
