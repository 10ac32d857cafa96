package fsm

import (
	"compress/gzip"
	"errors"
	"io"

	"github.com/muster-cluster/muster/structs"
)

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
