package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/structs"
)

// oldStore is usedStore with a log of format 1. The files that the release itself wrote are tested in compat/.
func oldStore(t *testing.T) (dir, want string) {
	dir, want = usedStore(t)
	s, path := open(t, dir), filepath.Join(dir, logFile)
	db, err := bbolt.Open(path+".old", 0o600, boltOptions)
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error {
		entries, _ := tx.CreateBucket(oldEntriesBucket)
		heads, _ := tx.CreateBucket(oldHeadBucket)
		h := oldHead{head: *s.Votes.(*boltLog).head.Load(), Last: 203}
		for index := h.First; index <= h.Last; index++ {
			var entry raft.Log
			must(t, s.Log.GetLog(index, &entry))
			key, header := binary.BigEndian.AppendUint64(nil, index), append(binary.BigEndian.AppendUint64(nil, entry.Term), byte(entry.Type))
			must(t, entries.Put(key, boltfile.Seal(key, append(header, entry.Data...))))
		}
		body, err := structs.Stored.Marshal(h)
		return errors.Join(err, heads.Put(headKey, boltfile.Seal(headKey, body)))
	}))
	must(t, errors.Join(db.Close(), s.Close(), os.Rename(path+".old", path), boltfile.RemoveWatermark(path)))
	return dir, want
}

func TestALogOfFormat1IsMigratedEvenAfterATryThatWasCutOff(t *testing.T) {
	t.Parallel()
	dir, want := oldStore(t)
	must(t, os.WriteFile(filepath.Join(dir, logFile+draftSuffix), []byte("half of a new file"), 0o600))
	for _, when := range []string{"as it is migrated", "afterwards"} {
		s := open(t, dir)
		if contents(t, s) != want {
			t.Errorf("%s, the store reads differently", when)
		}
		must(t, s.Close())
	}
}

func TestADamagedLogOfFormat1IsLeftAsItIs(t *testing.T) {
	t.Parallel()
	dir, _ := oldStore(t)
	path := filepath.Join(dir, logFile)
	good, err := os.ReadFile(path)
	must(t, err)
	bad := bytes.ReplaceAll(good, []byte("entry 101;"), []byte("entry 707;"))
	overwrite(t, path, bad)
	_, err = Open(dir)
	checkComplaint(t, "an entry altered", err, path)
	if after, _ := os.ReadFile(path); !bytes.Equal(after, bad) {
		t.Error("the file was changed")
	}
}
