package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// writersDir has a file for each container that writes a path of the machine. It is outside the
// data directory, so that it also holds against another agent, and one whose data was wiped.
// The paths themselves are not locked, since programs lock those.
const writersDir = "/run/muster-writers"

// writer is one such file. It counts for as long as any process of its container is alive, whatever has become of the keeper.
type writer struct {
	Container string        `codec:"container"`
	Index     int           `codec:"index"`
	PID       int           `codec:"pid"`
	Ticks     uint64        `codec:"ticks"`
	Cgroup    cgroup.Group  `codec:"cgroup"`
	Paths     []writtenPath `codec:"paths"`
}

// writtenPath knows a path by its inodes, since links and bind mounts give a directory many names.
type writtenPath struct {
	structs.Write
	// Lineage starts with the path itself, and ends with the root.
	Lineage []inode `codec:"lineage"`
}

type inode struct {
	Device uint64 `codec:"device"`
	Number uint64 `codec:"number"`
}

// lockWrites is called by the launcher, which lives until the container's cgroup has a process.
func (o *orders) lockWrites(dir string) error {
	identity := o.Identity
	if len(identity.Writes) == 0 {
		return nil
	}
	stat, err := proc.ReadStat(os.Getpid())
	if err != nil {
		return err
	}
	own := writer{Container: identity.ID, Index: identity.Index, PID: os.Getpid(), Ticks: stat.Ticks, Cgroup: o.Cgroup}
	for _, write := range identity.Writes {
		lineages, err := lineagesOf(o.Image.PathAccess, write.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf(`mount %s: this node has no such directory; make it, or name a node that has it in a constraint "node"`, write.Path)
		} else if err != nil {
			return fmt.Errorf("mount %s: %w", write.Path, err)
		}
		for _, lineage := range lineages {
			own.Paths = append(own.Paths, writtenPath{write, lineage})
		}
	}
	return own.enter(dir)
}

// lineagesOf returns that of the path, and those of the mounts beneath it, which come along.
func lineagesOf(allowed structs.PathAccess, path string) ([][]inode, error) {
	source, err := hostpath.Open(allowed, path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	resolved, err := os.Readlink(launcher.PathOf(source))
	if err != nil {
		return nil, err
	}
	own, err := lineageOf(resolved)
	mounts, unread := mountinfo.GetMounts(mountinfo.PrefixFilter(resolved))
	lineages := [][]inode{own}
	for _, mount := range mounts {
		if lineage, hidden := lineageOf(mount.Mountpoint); hidden == nil && mount.Mountpoint != resolved {
			lineages = append(lineages, lineage)
		}
	}
	return lineages, cmp.Or(err, unread)
}

func lineageOf(resolved string) (lineage []inode, err error) {
	for at := resolved; err == nil; at = filepath.Dir(at) {
		var stat unix.Stat_t
		err = unix.Lstat(at, &stat)
		if lineage = append(lineage, inode{stat.Dev, stat.Ino}); at == "/" {
			break
		}
	}
	return lineage, err
}

// enter adds the writer to dir unless one that is there excludes it, and clears away those that have ended.
func (w *writer) enter(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("lock its mounts: %w", err)
	}
	turn := flock.New(filepath.Join(dir, "lock"))
	if err := turn.Lock(); err != nil {
		return fmt.Errorf("lock its mounts: %w", err)
	}
	defer turn.Close()
	files, _ := filepath.Glob(filepath.Join(dir, "*.writer")) // the pattern is well formed
	for _, file := range files {
		data, err := os.ReadFile(file)
		var other writer
		if err == nil {
			err = structs.Wire.Unmarshal(data, &other)
		}
		if err == nil && !other.isAlive() {
			err = os.Remove(file)
		} else if err == nil {
			err = w.yieldTo(&other)
		}
		if err != nil {
			return err
		}
	}
	data, err := structs.Wire.Marshal(w)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(filepath.Join(dir, fmt.Sprintf("%d-%d.writer", w.PID, w.Ticks)), data)
}

func (w *writer) isAlive() bool {
	return proc.IsRunning(w.PID, w.Ticks) || w.Cgroup.HasProcesses()
}

func (w *writer) yieldTo(other *writer) error {
	if other.Container == w.Container { // it is a task of the same container
		return nil
	}
	for _, mine := range w.Paths {
		for _, theirs := range other.Paths {
			sameIndex := mine.Sharing == structs.SharedByIndex && mine.Application == theirs.Application && w.Index == other.Index
			overlap := slices.Contains(mine.Lineage, theirs.Lineage[0]) || slices.Contains(theirs.Lineage, mine.Lineage[0])
			if overlap && (sameIndex || !mine.SharesWith(theirs.Write)) {
				return fmt.Errorf("%s is in use by %s, which writes %s; it takes one writer at a time", mine.Path, other.Container, theirs.Path)
			}
		}
	}
	return nil
}
