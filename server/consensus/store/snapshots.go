package store

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
)

// A snapshot is one file, named for its index: a snapshotHeader, Raft's configuration,
// the state, and the checksum of all those.
const (
	snapshotSuffix = ".snap"
	draftSuffix    = ".draft"
	bufferBytes    = 64 << 10
)

type snapshotHeader struct{ Index, Term, ConfigurationIndex, ConfigurationBytes uint64 }

// snapshots is Raft's snapshot store. It offers only the newest, since the log
// need not reach back to an older one.
type snapshots struct {
	dir    string
	health *health
	create func(dir string) (draftFile, error)
	spare  spare

	mu     sync.Mutex
	latest *raft.SnapshotMeta
}

func snapshotID(index uint64) string { return fmt.Sprintf("%020d%s", index, snapshotSuffix) }

func openSnapshots(dir string, health *health) (*snapshots, error) {
	s := &snapshots{dir: dir, health: health}
	s.create = s.createDraft
	if err := errors.Join(os.MkdirAll(dir, 0o700), syncDir(filepath.Dir(dir))); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var newest uint64
	for _, file := range files {
		if index, ok := indexOf(file.Name()); ok {
			newest = max(newest, index)
		} else if strings.HasSuffix(file.Name(), draftSuffix) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // a crash left it, and it only takes room
		}
	}
	if newest == 0 {
		return s, nil
	}
	latest, state, err := s.Open(snapshotID(newest))
	if err != nil {
		return nil, err
	}
	s.latest = latest
	return s, state.Close()
}

func indexOf(name string) (uint64, bool) {
	index, err := strconv.ParseUint(strings.TrimSuffix(name, snapshotSuffix), 10, 64)
	return index, err == nil && name == snapshotID(index)
}

// newest returns the index of the newest snapshot, or 0.
func (s *snapshots) newest() uint64 {
	if list, _ := s.List(); len(list) > 0 {
		return list[0].Index
	}
	return 0
}

// List implements raft.SnapshotStore.
func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.latest}, nil
}

// Open implements raft.SnapshotStore. It checks the whole file first, so that no damage spreads to a follower.
func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	path := filepath.Join(s.dir, id)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && id == snapshotID(s.newest()) {
		return nil, nil, s.health.damaged(path, errors.New("it has been removed"))
	} else if err != nil {
		return nil, nil, err
	}
	meta, state, err := readSnapshot(file)
	if err == nil && meta.ID != id {
		err = fmt.Errorf("it holds the state at entry %d", meta.Index)
	}
	if err != nil {
		file.Close()
		return nil, nil, s.health.damaged(path, err)
	}
	return meta, struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(state, bufferBytes), file}, nil
}

func readSnapshot(file *os.File) (*raft.SnapshotMeta, io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	var (
		header snapshotHeader
		want   uint32
	)
	size, sum := info.Size()-crc32.Size, crc32.New(castagnoli)
	if size < int64(binary.Size(header)) {
		return nil, nil, fmt.Errorf("it is cut short at %d bytes", info.Size())
	}
	if _, err := io.CopyN(sum, file, size); err != nil {
		return nil, nil, err
	}
	if err := binary.Read(file, binary.BigEndian, &want); err != nil {
		return nil, nil, err
	}
	if sum.Sum32() != want {
		return nil, nil, errors.New("it does not match its checksum")
	}

	content := io.NewSectionReader(file, 0, size)
	if err := binary.Read(content, binary.BigEndian, &header); err != nil {
		return nil, nil, err
	}
	configuration, err := io.ReadAll(io.LimitReader(content, int64(header.ConfigurationBytes)))
	if err != nil {
		return nil, nil, err
	}
	meta := header.meta(raft.DecodeConfiguration(configuration))
	meta.Size = size - int64(binary.Size(header)+len(configuration))
	return meta, content, nil
}

func (h snapshotHeader) meta(configuration raft.Configuration) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: snapshotID(h.Index), Index: h.Index, Term: h.Term,
		Configuration: configuration, ConfigurationIndex: h.ConfigurationIndex,
	}
}

// adopt offers a snapshot that is safely on disk, and removes those before it.
func (s *snapshots) adopt(meta *raft.SnapshotMeta) {
	s.mu.Lock()
	if s.latest == nil || s.latest.Index <= meta.Index {
		s.latest = meta
	}
	s.mu.Unlock()
	files, _ := os.ReadDir(s.dir) // what stays behind now goes with the next snapshot
	for _, file := range files {
		if index, ok := indexOf(file.Name()); ok && index < meta.Index {
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
}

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
