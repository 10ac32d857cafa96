package fsm

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/muster-cluster/muster/structs"
)

// A snapshot is snapshotMagic; then, in MessagePack, a snapshotHeader and for each
// table a tableHeader and its rows; then the SHA-256 of all that came before.
const snapshotMagic = "muster snapshot\n"

type snapshotHeader struct {
	Format int    `codec:"format"`
	Index  uint64 `codec:"index"`
	Tables int    `codec:"tables"`
}

type tableHeader struct {
	Name string `codec:"name"`
	Rows int    `codec:"rows"`
}

// storedTable is the part of a table that needs no knowledge of its rows.
type storedTable interface {
	size(*State) int
	save(*State, *codec.Encoder) error
	loadRow(*State, *codec.Decoder) error
}

func (t *table[T]) size(s *State) int { return t.rows(s).Len() }

func (t *table[T]) save(s *State, enc *codec.Encoder) error {
	if err := enc.Encode(tableHeader{Name: t.name, Rows: t.size(s)}); err != nil {
		return err
	}
	for row := range t.scan(s, "") {
		if err := enc.Encode(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *table[T]) loadRow(s *State, dec *codec.Decoder) error {
	row := new(T)
	if err := dec.Decode(row); err != nil {
		return err
	}
	if t.intern != nil {
		t.intern(s, row)
	}
	t.swap(s, nil, row)
	return nil
}

// Records counts the rows that a snapshot would have.
func (s *State) Records() (count int) {
	for _, t := range tables {
		count += t.size(s)
	}
	return count
}

// Save writes the state as a snapshot. Equal states give equal bytes.
func (s *State) Save(w io.Writer) error {
	// Empty tables are left out, so that a build that has more of them still
	// writes what the builds of the cluster's format can read.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(tables)), func(name string) bool { return tables[name].size(s) == 0 })
	sum := sha256.New()
	out := bufio.NewWriter(io.MultiWriter(w, sum))
	if _, err := out.WriteString(snapshotMagic); err != nil {
		return err
	}
	enc := structs.Stored.NewEncoder(out)
	if err := enc.Encode(snapshotHeader{Format: s.Format(), Index: s.index, Tables: len(names)}); err != nil {
		return err
	}
	for _, name := range names {
		if err := tables[name].save(s, enc); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// Load reads a snapshot, and refuses one that is damaged or too new.
func Load(r io.Reader) (*State, error) {
	in, sum := bufio.NewReader(r), sha256.New()
	summed := io.TeeReader(in, sum)
	magic := make([]byte, len(snapshotMagic))
	if _, err := io.ReadFull(summed, magic); err != nil || string(magic) != snapshotMagic {
		return nil, errors.New("this is not a muster snapshot")
	}
	s, err := loadTables(structs.Stored.NewDecoder(summed))
	if err != nil {
		return nil, err
	}
	trailer, err := io.ReadAll(io.LimitReader(in, sha256.Size+1))
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(trailer, sum.Sum(nil)) {
		return nil, errors.New("the snapshot is damaged: its checksum does not match")
	}
	return s, nil
}

func loadTables(dec *codec.Decoder) (*State, error) {
	var header snapshotHeader
	if err := dec.Decode(&header); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: header: %w", err)
	}
	if header.Format > FormatVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, and this build knows up to %d; use a newer muster",
			header.Format, FormatVersion)
	}
	s := newState()
	s.index = header.Index
	for range header.Tables {
		var th tableHeader
		if err := dec.Decode(&th); err != nil {
			return nil, fmt.Errorf("the snapshot is damaged: table header: %w", err)
		}
		t := tables[th.Name]
		if t == nil {
			return nil, fmt.Errorf("the snapshot is damaged: table %q is unknown", th.Name)
		}
		for i := range th.Rows {
			if err := t.loadRow(s, dec); err != nil {
				return nil, fmt.Errorf("the snapshot is damaged: row %d of %s: %w", i, th.Name, err)
			}
		}
	}
	s.rebuildFolders()
	return s, nil
}

// WriteBackup writes the state as the file that an operator keeps: a snapshot, in gzip.
func (s *State) WriteBackup(w io.Writer) error {
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // only an unknown level fails
	if err := s.Save(packed); err != nil {
		return err
	}
	return packed.Close()
}

// ReadBackup reads what WriteBackup wrote. An error is of kind structs.Invalid.
func ReadBackup(r io.Reader) (*State, error) {
	packed, err := gzip.NewReader(r)
	// gzip's checksum does not cover its header.
	if err != nil || !packed.ModTime.IsZero() || packed.OS != 255 || packed.Name+packed.Comment != "" || packed.Extra != nil {
		return nil, structs.Errorf(structs.Invalid, "this is not a muster snapshot, or its start is damaged; `muster snapshot save` makes one")
	}
	s, err := Load(packed)
	if err == nil && s.Cluster() == nil {
		err = errors.New("the snapshot holds no cluster")
	}
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%v", err)
	}
	return s, nil
}

// TableSizes counts the rows of each table that has any.
func (s *State) TableSizes() map[string]int {
	sizes := map[string]int{}
	for name, t := range tables {
		if n := t.size(s); n > 0 {
			sizes[name] = n
		}
	}
	return sizes
}
