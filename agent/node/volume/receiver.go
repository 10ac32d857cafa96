package volume

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/muster-cluster/muster/internal/tartree"
)

// roomInterval is how much is written between two looks at the free room.
const roomInterval = 4 << 20

// receiver writes the new copy. Nothing else has its directory.
type receiver struct {
	manifest
	root   *os.Root
	writer *tartree.Writer
	link   *link
	// checkRoom refuses so many more bytes. unchecked is how many have been written since it was asked.
	checkRoom func(int64) error
	unchecked int64
	// dirs are described last, since they may forbid what is written to them.
	dirs map[string]*tar.Header

	// file is that of header, while its blocks arrive.
	header *tar.Header
	file   *os.File
	buffer [blockBytes]byte
}

func newReceiver(root *os.Root, l *link, checkRoom func(int64) error) *receiver {
	r := &receiver{root: root, writer: tartree.NewWriter(root), link: l, checkRoom: checkRoom, unchecked: roomInterval, dirs: map[string]*tar.Header{}}
	r.writer.Exact = true
	return r
}

func (r *receiver) close() { r.file.Close() }

// begin tells the sender what an earlier connection has left, by reading it.
func (r *receiver) begin(ctx context.Context) error {
	err := tartree.Walk(r.root, ".", ".", func(h *tar.Header, file *os.File) error {
		e, _, err := r.put(h)
		if err = cmp.Or(err, r.link.send(&frame{Entry: &tar.Header{Name: h.Name, Typeflag: h.Typeflag, Linkname: h.Linkname}})); err != nil || file == nil {
			return err
		} else if h.Typeflag == tar.TypeDir {
			return file.Chmod(0o700)
		}
		return eachBlock(ctx, file, h.Size, r.buffer[:], func(number int64, data []byte) error {
			s := sumOf(data)
			return cmp.Or(r.setBlock(e, number, s), r.link.send(&frame{Block: &blockData{Number: number, Sum: s}}))
		})
	})
	if err != nil {
		return err
	}
	return r.link.sendNow(&frame{End: &passEnd{Owners: os.Geteuid() == 0}})
}

// pass takes in all up to the sender's next end.
func (r *receiver) pass(ctx context.Context) (isFinal bool, _ error) {
	for ctx.Err() == nil {
		f, err := r.link.receive()
		if err == nil && f.Block == nil {
			err = r.finishFile()
		}
		switch {
		case err != nil:
		case f.Block != nil:
			err = r.writeBlock(f.Block)
		case f.Entry != nil:
			err = r.writeEntry(f.Entry)
		case f.Remove != "":
			r.remove(f.Remove)
			delete(r.dirs, f.Remove)
			err = r.writer.Remove(f.Remove)
		case f.End != nil && f.End.Final:
			return true, r.verify(f.End.Digest)
		case f.End != nil:
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, ctx.Err()
}

// charge counts each entry as a block of the disk, which bounds their number too.
func (r *receiver) charge(bytes int) error {
	if r.unchecked += int64(max(bytes, 4096)); r.unchecked < roomInterval {
		return nil
	}
	r.unchecked = 0
	return r.checkRoom(roomInterval)
}

func (r *receiver) writeEntry(h *tar.Header) error {
	e, isNew, err := r.put(h)
	if err = cmp.Or(err, r.charge(0)); err == nil && isNew && h.Name != "." {
		err = r.writer.Remove(h.Name)
	}
	switch r.header = h; {
	case err != nil:
	case h.Typeflag == tar.TypeReg && !isNew:
		if err = r.root.Chmod(h.Name, 0o600); err == nil {
			r.file, err = r.root.OpenFile(h.Name, os.O_RDWR, 0)
		}
	default:
		r.file, err = r.writer.Create(h)
	}
	if delete(r.dirs, h.Name); h.Typeflag == tar.TypeDir {
		r.dirs[h.Name] = h
	}
	if err == nil && r.file != nil {
		r.truncate(e, h.Size)
		err = r.file.Truncate(h.Size)
	}
	return err
}

// writeBlock records the sum of what it reads back, and not the one that it was sent.
func (r *receiver) writeBlock(b *blockData) error {
	if r.file == nil || len(b.Data) > blockBytes {
		return fmt.Errorf("node %s has sent a block out of turn", r.link.peer)
	}
	e, offset := r.entries[r.header.Name], b.Number*blockBytes
	if b.Sum == nil {
		return cmp.Or(punchHole(r.file, offset, blockBytes), r.setBlock(e, b.Number, nil))
	} else if err := r.charge(len(b.Data)); err != nil {
		return err
	} else if _, err := r.file.WriteAt(b.Data, offset); err != nil {
		return err
	} else if _, err := r.file.ReadAt(r.buffer[:len(b.Data)], offset); err != nil {
		return err
	}
	written := sumOf(r.buffer[:len(b.Data)])
	if *written != *b.Sum {
		return fmt.Errorf("%s: what was written at byte %d is not what node %s has read", r.header.Name, offset, r.link.peer)
	}
	return r.setBlock(e, b.Number, written)
}

func (r *receiver) finishFile() error {
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return cmp.Or(r.writer.Describe(file, r.header), file.Close())
}

// verify compares the tree that is on disk with the sender's.
func (r *receiver) verify(wanted sum) error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.dirs))) {
		if e := r.entries[name]; e != nil && e.kind == tar.TypeDir {
			if err := r.writer.DescribeDir(r.dirs[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	whole := newDigest(os.Geteuid() == 0)
	err := tartree.Walk(r.root, ".", ".", func(h *tar.Header, _ *os.File) error {
		whole.add(h, cmp.Or(r.entries[h.Name], &entry{}))
		return nil
	})
	if err == nil && whole.sum() != wanted {
		return fmt.Errorf("the new copy is not the same as that on node %s, in some file's name, size, mode, owner or time", r.link.peer)
	}
	return err
}
