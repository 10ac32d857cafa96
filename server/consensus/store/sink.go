package store

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

// draftFile is the part of os.File that writes a snapshot.
type draftFile interface {
	io.WriteCloser
	Name() string
	Sync() error
	Truncate(size int64) error
}

// sink writes one snapshot. Whatever fails, it leaves no draft to take up room.
type sink struct {
	store *snapshots
	meta  *raft.SnapshotMeta
	file  draftFile
	sum   hash.Hash32
	// out keeps its first error, so a snapshot with a hole in it cannot be closed.
	out *bufio.Writer
	// headBytes counts what comes before the state.
	headBytes int64
	ended     bool
}

// Create implements raft.SnapshotStore.
func (s *snapshots) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	file, err := s.create(s.dir)
	if err != nil {
		return nil, err
	}
	encoded := raft.EncodeConfiguration(configuration)
	header := snapshotHeader{Index: index, Term: term, ConfigurationIndex: configurationIndex, ConfigurationBytes: uint64(len(encoded))}
	k := &sink{store: s, meta: header.meta(configuration), file: file, sum: crc32.New(castagnoli), headBytes: int64(binary.Size(header) + len(encoded))}
	k.out = bufio.NewWriterSize(io.MultiWriter(file, k.sum), bufferBytes)
	_ = binary.Write(k.out, binary.BigEndian, header)
	_, _ = k.out.Write(encoded)
	return k, nil
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(data []byte) (int, error) {
	k.meta.Size += int64(len(data))
	return k.out.Write(data)
}

func (k *sink) Close() error {
	if k.ended {
		return nil
	}
	k.ended = true
	err := cmp.Or(k.finish(), k.file.Close())
	if err == nil {
		err = publish(k.file.Name(), filepath.Join(k.store.dir, k.meta.ID))
	}
	if err != nil {
		_ = os.Remove(k.file.Name()) // the next start tries again
		return err
	}
	k.store.adopt(k.meta)
	k.store.reserve() // at once, for the room that the last one has freed
	return nil
}

func (k *sink) finish() error {
	if err := k.out.Flush(); err != nil {
		return err
	}
	if _, err := k.file.Write(k.sum.Sum(nil)); err != nil {
		return err
	}
	// This frees the rest of the spare's room, for the next spare.
	if err := k.file.Truncate(k.headBytes + k.meta.Size + crc32.Size); err != nil {
		return err
	}
	return k.file.Sync()
}

func (k *sink) Cancel() error {
	if k.ended {
		return nil
	}
	k.ended = true
	k.file.Close()
	return os.Remove(k.file.Name())
}
