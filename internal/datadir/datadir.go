// Package datadir owns an agent's directory: the lock that keeps a second agent
// out, and the node's identity.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/muster-cluster/muster/internal/atomicfile"
)

// format is the version of the directory's layout.
const format = 1

const identityFile = "node.json"

// Dir is a locked data directory.
type Dir struct {
	// NodeID stays the same for as long as the directory does.
	NodeID    string
	root      string
	lock      *flock.Flock
	temporary bool
}

type identity struct {
	Format int
	ID     string
	Name   string
}

// Open locks the directory for the named node, and creates it if need be. An empty
// path gives a temporary directory, which Close removes.
func Open(path, node string) (d *Dir, err error) {
	d = &Dir{temporary: path == ""}
	if d.temporary {
		if path, err = os.MkdirTemp("", "muster-"); err != nil {
			return nil, fmt.Errorf("make a temporary directory: %w; set TMPDIR, or give -data-dir", err)
		}
	}
	if d.root, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	// Others may pass through, as containers must to reach their own directories.
	if err := os.MkdirAll(d.root, 0o711); err != nil {
		return nil, unwritable(d.root, err)
	}
	if info, err := os.Stat(d.root); err == nil && info.Mode()&fs.ModeSticky == 0 && info.Mode()&0o066 != 0 {
		_ = os.Chmod(d.root, info.Mode()&^0o066) // only its owner can; the files within are private either way
	}
	d.lock = flock.New(d.Path("lock"), flock.SetPermissions(0o600))
	switch locked, err := d.lock.TryLock(); {
	case err != nil:
		return nil, unwritable(d.root, err)
	case !locked:
		return nil, fmt.Errorf("data directory %s is locked by another agent; stop that one, or give this one its own -data-dir", d.root)
	}
	if d.NodeID, err = d.identify(node); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// OpenExisting locks a directory that an agent has used, whatever its node's name.
func OpenExisting(path string) (*Dir, error) {
	var stored identity
	data, err := os.ReadFile(filepath.Join(path, identityFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not an agent's data directory: %w", path, err)
	}
	_ = json.Unmarshal(data, &stored) // Open says if it is damaged
	return Open(path, stored.Name)
}

func unwritable(path string, err error) error {
	return fmt.Errorf("cannot write to data directory %s: %w; mend its owner or mode, or give another -data-dir", path, err)
}

func (d *Dir) identify(node string) (string, error) {
	path := d.Path(identityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id := uuid.NewString()
		data, _ = json.Marshal(identity{Format: format, ID: id, Name: node}) // plain fields cannot fail
		if err := atomicfile.WriteFile(path, data); err != nil {
			return "", unwritable(d.root, err)
		}
		return id, nil
	} else if err != nil {
		return "", unwritable(d.root, err)
	}
	var stored identity
	switch err := json.Unmarshal(data, &stored); {
	case err == nil && stored.Format > format:
		return "", fmt.Errorf("data directory %s has format %d, and this build knows up to %d; run a newer muster", d.root, stored.Format, format)
	case err != nil || uuid.Validate(stored.ID) != nil:
		return "", fmt.Errorf("%s is damaged; restore it, or empty the directory to start as a new node", path)
	case stored.Name != node:
		return "", fmt.Errorf("data directory %s belongs to node %q, not %q; start with -node %s, or give another -data-dir",
			d.root, stored.Name, node, stored.Name)
	}
	return stored.ID, nil
}

// Path returns the absolute path of an entry in the directory.
func (d *Dir) Path(name string) string { return filepath.Join(d.root, name) }

// Close releases the directory.
func (d *Dir) Close() error {
	err := d.lock.Unlock()
	if d.temporary {
		err = errors.Join(err, os.RemoveAll(d.root))
	}
	return err
}

// Probe shows whether a file can be made and written. It does not sync, which would delay a server's log.
func Probe(path string) error {
	if err := os.WriteFile(path, []byte{0}, 0o600); err != nil {
		return err
	}
	return os.Remove(path)
}
