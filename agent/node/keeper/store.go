package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// fileVersion rises when an older build would misread a state file.
const fileVersion = 1

// The names in a store's directory, and in each container's.
const (
	logName        = "keeper.log"
	containersName = "containers"
	stagingName    = "staging"

	stateName = "state"
	gameName  = "game"
)

// Store is the directory that a keeper and its agent share. Only the keeper writes
// a container's files, and only the agent removes them, once it has ended.
//
// Nothing is synced to disk. The files have to outlive processes, not the machine:
// a power cut ends the containers too, and a torn record reads as a lost container.
type Store struct {
	dir string
	// build picks one of the keepers that share the directory.
	build string
}

type stateFile struct {
	Version int    `codec:"version"`
	Record  Record `codec:"record"`
}

// OpenStore makes the directory if it is missing.
func OpenStore(dir string) (Store, error) {
	if dir == "" {
		return Store{}, errors.New("containers need a directory, and none was given")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, containersName), passable)
	}
	if err == nil {
		err = errors.Join(os.Chmod(dir, passable), os.Chmod(filepath.Join(dir, containersName), passable))
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // so that a launcher sees each directory above a home
	}
	if err != nil {
		return Store{}, fmt.Errorf("make the containers' directory: %w", err)
	}
	return Store{dir: dir, build: ownBuild()}, nil
}

// passable lets containers through a directory to their homes, and lets them list nothing.
const passable = 0o711

// mkdirPassable fails if the directory exists.
func mkdirPassable(dir string) error {
	if err := os.Mkdir(dir, passable); err != nil {
		return err
	}
	return os.Chmod(dir, passable) // whatever the umask
}

func (s Store) path(name string) string { return filepath.Join(s.dir, name) }

// Root returns the store's own directory, with no link in its path.
func (s Store) Root() string { return s.dir }

// Dir returns the directory that holds a container's record and output.
func (s Store) Dir(id string) string { return filepath.Join(s.dir, containersName, id) }

// Sandbox returns the same directory, for the container's home and its other files.
func (s Store) Sandbox(id string) sandbox.Dir { return sandbox.Dir(s.Dir(id)) }

func checkID(id string) error {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return fmt.Errorf("container ID %q cannot name a directory", id)
	}
	return nil
}

// Records reads every record. Only a keeper can say what became of one that has not ended.
func (s Store) Records() ([]Record, error) {
	entries, err := os.ReadDir(s.path(containersName))
	if err != nil {
		return nil, fmt.Errorf("list the containers: %w", err)
	}
	var records []Record
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		record, err := s.read(entry.Name())
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// TaskRecord reads that of one of a container's tasks.
func (s Store) TaskRecord(id, task string) (Record, error) {
	if err := cmp.Or(checkID(id), checkID(task)); err != nil {
		return Record{}, err
	}
	return s.read(TaskID(id, task))
}

// read returns a record without a process if the file is missing or torn.
func (s Store) read(id string) (Record, error) {
	path := filepath.Join(s.Dir(id), stateName)
	data, err := readLocked(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Record{}, fmt.Errorf("read the state of container %s: %w", id, err)
	}
	var file stateFile
	switch err := structs.Wire.Unmarshal(data, &file); {
	case file.Version > fileVersion:
		return Record{}, fmt.Errorf("%s has version %d and this build reads up to %d; run the newer muster that wrote it", path, file.Version, fileVersion)
	case err != nil || file.Record.Identity.ID != id:
		return Record{Identity: structs.Identity{ID: id}}, nil
	}
	return file.Record, nil
}

func (s Store) write(record Record) error {
	data, err := structs.Wire.Marshal(stateFile{Version: fileVersion, Record: record})
	if err != nil {
		return err
	}
	path := filepath.Join(s.Dir(record.Identity.ID), stateName)
	if writeInPlace(path, data) {
		return nil
	}
	return atomicfile.WriteUnsynced(path, data)
}

func replaceFile[T any](path string, content T) error {
	data, err := structs.Wire.Marshal(content)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, data)
}

// Remove frees the files of a container that has ended. Its ID could then be started again.
func (s Store) Remove(id string) error {
	if checkID(id) != nil {
		return nil
	}
	return errors.Join(datadir.RemoveTree(s.Dir(id)), datadir.RemoveTree(s.staging(id)))
}

// RemoveHome frees what a container that has ended has left, other than its record and output.
func (s Store) RemoveHome(id string) error {
	if checkID(id) != nil {
		return nil
	}
	err := datadir.RemoveTree(s.staging(id))
	for _, tree := range s.Sandbox(id).Trees() {
		err = errors.Join(err, datadir.RemoveTree(tree))
	}
	return err
}

func (s Store) staging(id string) string { return filepath.Join(s.dir, stagingName, id) }

// Stage has populate fill a directory that no container can reach. When the
// container starts, the keeper makes that its home. The owner is given all but hard links.
func (s Store) Stage(id string, owner *sandbox.Account, populate func(dir string) error) error {
	if err := checkID(id); err != nil {
		return err
	}
	dir := s.staging(id)
	if err := cmp.Or(datadir.RemoveTree(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	err := populate(dir)
	if err == nil && owner != nil {
		err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return cmp.Or(err, chownUnshared(path, owner))
		})
	}
	if err != nil {
		_ = datadir.RemoveTree(dir) // or it goes with the container's other files
	}
	return err
}

// ClearStaging removes what an earlier run of the agent prepared and never started.
func (s Store) ClearStaging() error { return datadir.RemoveTree(s.path(stagingName)) }

// Output reads a container's log.
func (s Store) Output(q *wire.LogQuery) (wire.LogChunk, error) {
	if err := cmp.Or(checkID(q.Container), checkID(cmp.Or(q.Task, "none"))); err != nil {
		return wire.LogChunk{}, err
	}
	return logs.Read(s.LogDir(q), q)
}

// LogDir returns the directory that has the output which a query asks for.
func (s Store) LogDir(q *wire.LogQuery) string {
	if q.Task != "" {
		return s.Dir(TaskID(q.Container, q.Task))
	}
	return s.Dir(q.Container)
}
