package local

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

// A new form of record needs buckets of new names.
var servicesBucket, checksBucket = []byte("services.v1"), []byte("checks.v1")

// store keeps what did not come from files. A nil store keeps nothing.
type store struct {
	db        *bbolt.DB
	watermark boltfile.Watermark
	// beats has a file for each TTL check. Those are written too often to sync, and losing one only makes a check critical.
	beats string
}

// beat is a TTL check's latest update.
type beat struct {
	Status  structs.Health
	Output  string
	Expires time.Time
}

func openStore(dir string) (_ *store, err error) {
	if dir == "" {
		return nil, nil
	}
	s, path := &store{beats: filepath.Join(dir, "beats")}, filepath.Join(dir, "registered.db")
	if err := os.MkdirAll(s.beats, 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if err := boltfile.Check(path); errors.Is(err, boltfile.ErrDamaged) {
			return nil, damaged(path, err)
		} else if err != nil {
			return nil, fmt.Errorf("check %s: %w", path, err)
		}
	} else if err := boltfile.RemoveWatermark(path); err != nil {
		return nil, err
	}
	if s.db, err = bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true}); err != nil {
		return nil, damaged(path, err)
	}
	if s.watermark, err = boltfile.OpenWatermark(path); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func damaged(path string, err error) error {
	return fmt.Errorf("%s cannot be read: %w; restore it, or delete it and register this agent's services again", path, err)
}

func (s *store) close() error {
	if s == nil {
		return nil
	}
	s.watermark.Close()
	return s.db.Close()
}

// load puts all that is stored into an edit.
func (s *store) load(e *edit) error {
	if s == nil {
		return nil
	}
	err := s.db.View(func(tx *bbolt.Tx) error {
		if err := s.watermark.Check(boltfile.Position{uint64(tx.ID())}); err != nil {
			return err
		}
		services, checks := tx.Bucket(servicesBucket), tx.Bucket(checksBucket)
		if name, _ := tx.Cursor().First(); name == nil {
			return nil
		} else if services == nil || checks == nil {
			return errors.New("one of its two buckets is missing")
		}
		return errors.Join(
			loadAll(services, func(id, data []byte) error {
				record := new(structs.NodeService)
				e.services[string(id)] = &service{record: record}
				return structs.Stored.Unmarshal(data, record)
			}),
			loadAll(checks, func(id, data []byte) error {
				def := new(definition.Check)
				e.checks[string(id)] = &check{Check: def}
				return json.Unmarshal(data, def)
			}))
	})
	if err != nil {
		return damaged(s.db.Path(), err)
	}
	return nil
}

func loadAll(bucket *bbolt.Bucket, decode func(id, data []byte) error) error {
	return bucket.ForEach(func(id, record []byte) error {
		data, ok := boltfile.Unseal(id, record)
		if !ok {
			return fmt.Errorf("the record of %q does not match its checksum", id)
		}
		return decode(id, data)
	})
}

func (s *store) save(e *edit) error {
	if s == nil {
		return nil
	}
	err := s.db.Update(func(tx *bbolt.Tx) error {
		committed := boltfile.Position{uint64(tx.ID())}
		tx.OnCommit(func() { s.watermark.Set(committed) })
		return errors.Join(
			saveAll(tx, servicesBucket, e.services, func(s *service) ([]byte, error) {
				if s.fromFile {
					return nil, nil
				}
				return structs.Stored.Marshal(s.record)
			}),
			saveAll(tx, checksBucket, e.checks, func(c *check) ([]byte, error) {
				if c.fromFile {
					return nil, nil
				}
				return json.Marshal(c.Check)
			}))
	})
	if err != nil {
		return fmt.Errorf("nothing was changed, since %s cannot be written: %w", s.db.Path(), err)
	}
	return nil
}

// saveAll deletes the entries that are nil or that encode as nil.
func saveAll[T any](tx *bbolt.Tx, name []byte, entries map[string]*T, encode func(*T) ([]byte, error)) error {
	bucket, err := tx.CreateBucketIfNotExists(name)
	for id, entry := range entries {
		var data []byte
		if err == nil && entry != nil {
			data, err = encode(entry)
		}
		switch {
		case err != nil:
			return err
		case data == nil:
			err = bucket.Delete([]byte(id))
		default:
			err = bucket.Put([]byte(id), boltfile.Seal([]byte(id), data))
		}
	}
	return err
}

func (s *store) beatPath(id string) string {
	return filepath.Join(s.beats, fmt.Sprintf("%x", sha256.Sum256([]byte(id))))
}

func (s *store) saveBeat(id string, b beat) error {
	if s == nil {
		return nil
	}
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(s.beatPath(id), data)
}

func (s *store) loadBeat(id string) (b beat, ok bool) {
	if s == nil {
		return b, false
	}
	data, err := os.ReadFile(s.beatPath(id))
	ok = err == nil && json.Unmarshal(data, &b) == nil
	return b, ok
}

func (s *store) dropBeat(id string) {
	if s != nil {
		_ = os.Remove(s.beatPath(id)) // most checks have none
	}
}
