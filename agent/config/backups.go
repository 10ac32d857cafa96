package config

import (
	"errors"
	"flag"
	"fmt"
	"time"
)

// Backups say when a server saves snapshots by itself.
type Backups struct {
	// Interval is 0 if it saves none.
	Interval time.Duration
	Retain   int
	// Dir is empty for the usual place in the data directory.
	Dir string
}

func (b *Backups) declare(fs *flag.FlagSet) {
	fs.DurationVar(&b.Interval, "snapshot-interval", 0, "how often a server saves a snapshot, if anything has changed (default never)")
	fs.IntVar(&b.Retain, "snapshot-retain", 24, "the `number` of scheduled snapshots to keep")
	fs.StringVar(&b.Dir, "snapshot-dir", "", "the `directory` for scheduled snapshots (default snapshots in the data directory)")
}

func (c *Config) checkBackups() error {
	switch b := c.Backups; {
	case b.Interval == 0 && b.Dir != "":
		return errors.New("-snapshot-dir does nothing without -snapshot-interval; give that too, such as 1h")
	case b.Interval == 0 && c.given["snapshot-retain"] != nil:
		return errors.New("-snapshot-retain does nothing without -snapshot-interval; give that too, such as 1h")
	case b.Interval == 0:
	case !c.Server:
		return errors.New("-snapshot-interval is for servers; add -server, or drop it")
	case b.Interval < time.Second || b.Retain < 1:
		return fmt.Errorf("-snapshot-interval is %s and -snapshot-retain %d; give at least 1s and 1", b.Interval, b.Retain)
	}
	return nil
}
