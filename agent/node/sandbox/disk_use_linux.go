package sandbox

import (
	"context"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// DiskUse returns the room that removing a container's home, and what it has written over its image, would free.
func (d Dir) DiskUse(ctx context.Context) (used structs.Bytes) {
	// A file counts once all its links have been seen, so one that is linked from the node's cache never does.
	links := map[uint64]uint64{}
	for _, root := range d.Sandbox().writable(d) {
		// Files come and go meanwhile, so errors are passed over.
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				stat := info.Sys().(*syscall.Stat_t)
				if isLinked := !entry.IsDir() && stat.Nlink > 1; isLinked {
					if links[stat.Ino]++; links[stat.Ino] != uint64(stat.Nlink) { //nolint:unconvert // its type differs between machines
						return nil
					}
				}
				used += structs.Bytes(stat.Blocks * 512)
			}
			return ctx.Err()
		})
	}
	return used
}
