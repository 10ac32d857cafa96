package volume

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

const (
	// blockBytes is the unit in which a file is compared and sent.
	blockBytes = 256 << 10
	// maxEntries and maxBlocks bound the memory of a move, at about 1 GiB on each node.
	maxEntries = 2 << 20
	maxBlocks  = 16 << 20
)

// sum is half of a SHA-256.
type sum [16]byte

func sumOf(data []byte) *sum {
	whole := sha256.Sum256(data)
	return new(sum(whole[:len(sum{})]))
}

// manifest is what the new copy has. Each side keeps its own, and changes it alike.
type manifest struct {
	entries map[string]*entry
	blocks  int
}

type entry struct {
	kind byte
	// link is where a link leads.
	link string
	// sums has the blocks of a file that are not holes, by number.
	sums map[int64]sum

	// described stands for the header that was last sent. stamp is the file's then, if a later change is sure to alter that.
	described sum
	stamp     stamp
	lastRead  stamp
	// pass is the last in which the sender saw it.
	pass int
}

// stamp tells one state of a file from another without reading it. The zero value matches none.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

// put returns the entry for a header, and whether that replaces whatever had its name. A file or a directory is changed in place.
func (m *manifest) put(h *tar.Header) (_ *entry, isNew bool, _ error) {
	old := m.entries[h.Name]
	switch {
	case old != nil && old.kind == h.Typeflag && old.link == h.Linkname:
		return old, false, nil
	case len(m.entries) >= maxEntries:
		return nil, false, fmt.Errorf("there are over %d files, which is more than can move; export and import them instead", maxEntries)
	case m.entries == nil:
		m.entries = map[string]*entry{}
	}
	if old != nil && old.kind == tar.TypeDir {
		for name := range m.entries {
			if strings.HasPrefix(name, h.Name+"/") {
				m.remove(name)
			}
		}
	}
	m.remove(h.Name)
	m.entries[h.Name] = &entry{kind: h.Typeflag, link: h.Linkname}
	return m.entries[h.Name], true, nil
}

func (m *manifest) remove(name string) {
	if e := m.entries[name]; e != nil {
		m.blocks -= len(e.sums)
		delete(m.entries, name)
	}
}

// setBlock takes nil for a hole.
func (m *manifest) setBlock(e *entry, number int64, s *sum) error {
	m.blocks -= len(e.sums)
	if delete(e.sums, number); s != nil && e.sums == nil {
		e.sums = map[int64]sum{number: *s}
	} else if s != nil {
		e.sums[number] = *s
	}
	if m.blocks += len(e.sums); m.blocks > maxBlocks {
		return fmt.Errorf("there is over %s, which is more than can move; export and import it instead", structs.Bytes(maxBlocks*blockBytes))
	}
	return nil
}

// truncate forgets the blocks beyond a file's end.
func (m *manifest) truncate(e *entry, size int64) {
	m.blocks -= len(e.sums)
	maps.DeleteFunc(e.sums, func(number int64, _ sum) bool { return number*blockBytes >= size })
	m.blocks += len(e.sums)
}

// describe writes what two copies must agree on. Times count in seconds, which every file system keeps.
func describe(w io.Writer, h *tar.Header, owners bool) {
	fmt.Fprintf(w, "%q %c %q %d", h.Name, h.Typeflag, h.Linkname, h.Size)
	if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeDir {
		fmt.Fprintf(w, " %o %d %q", h.Mode, h.ModTime.Unix(), h.PAXRecords)
	}
	if owners && h.Name != "." {
		fmt.Fprintf(w, " %d:%d", h.Uid, h.Gid)
	}
}

// digest sums up a tree from its entries, in the order of a walk.
type digest struct {
	hash.Hash
	owners bool
}

func newDigest(owners bool) digest { return digest{sha256.New(), owners} }

func (d digest) add(h *tar.Header, e *entry) {
	describe(d, h, d.owners)
	for _, number := range slices.Sorted(maps.Keys(e.sums)) {
		fmt.Fprintf(d, " %d:%x", number, e.sums[number])
	}
}

func (d digest) sum() sum { return sum(d.Sum(nil)[:len(sum{})]) }

// eachBlock reads the blocks of a file that are not holes. The data is good until the next call.
func eachBlock(ctx context.Context, file *os.File, size int64, buffer []byte, see func(number int64, data []byte) error) error {
	for offset := int64(0); ctx.Err() == nil; offset += blockBytes {
		at, err := nextData(file, offset)
		if offset = at - at%blockBytes; errors.Is(err, io.EOF) || err == nil && offset >= size {
			return nil
		} else if err != nil {
			return err
		}
		n, err := file.ReadAt(buffer[:min(blockBytes, size-offset)], offset)
		if err != nil && !errors.Is(err, io.EOF) { // it may have shrunk, which the next pass sees
			return err
		} else if err := see(offset/blockBytes, buffer[:n]); err != nil {
			return err
		}
	}
	return ctx.Err()
}
