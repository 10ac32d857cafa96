package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

func checkComplaint(t *testing.T, how string, err error, path string) {
	t.Helper()
	for _, part := range []string{path + " is damaged", "remove-peer", "snapshot restore"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("%s: got %v, which lacks %q", how, err, part)
		}
	}
}

var damageTrials = flag.Int("damage-trials", 150, "how many damaged logs to open")

// Much of Bolt's file is unused, so damage may also be harmless.
func TestDamagedLogIsRefusedOrReadsTheSame(t *testing.T) {
	t.Parallel()
	dir, want := usedStore(t)
	path := filepath.Join(dir, logFile)
	good, err := os.ReadFile(path)
	testutil.Must(t, err)
	rng, page, refused := random(t), os.Getpagesize(), 0
	used := len(bytes.TrimRight(good, "\x00"))
	trials := *damageTrials
	for trial := range trials {
		bad, at := bytes.Clone(good), rng.IntN(used)
		start := at / page * page
		var how string
		switch trial % 10 {
		case 0:
			how, bad = fmt.Sprint("cut at ", at), bad[:at]
		case 1:
			how = fmt.Sprint("zeros in the page at ", start)
			clear(bad[start:][:page])
		case 2:
			from := rng.IntN(used/page) * page
			how = fmt.Sprint("the page at ", from, " copied to ", start)
			copy(bad[start:][:page], good[from:])
		case 3, 4:
			how = fmt.Sprint("altered at ", at)
			bad[at] ^= 1 << rng.IntN(8)
		default:
			at = start + rng.IntN(16<<rng.IntN(5)) // where the tree's structure is
			how = fmt.Sprint("altered at ", at)
			bad[at] ^= 1 << rng.IntN(8)
		}
		overwrite(t, path, bad)
		s, err := Open(dir)
		if err != nil {
			refused++
			checkComplaint(t, how, err, path)
			continue
		}
		if contents(t, s) != want {
			t.Fatalf("%s: the store opens, and reads differently", how)
		}
		testutil.Must(t, s.Close())
	}
	if t.Logf("%d of %d were refused", refused, trials); refused < trials/4 {
		t.Error("most of the damage missed the data")
	}
}

// overwrite changes a file in place, as a disk does.
func overwrite(t *testing.T, path string, data []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	testutil.Must(t, err)
	defer file.Close()
	_, err = file.Write(data)
	testutil.Must(t, err)
	testutil.Must(t, file.Truncate(int64(len(data))))
}

func TestSnapshotDamagedAnywhereIsRefused(t *testing.T) {
	t.Parallel()
	dir, _ := usedStore(t)
	path := filepath.Join(dir, snapshotDir, snapshotID(50))
	good, err := os.ReadFile(path)
	testutil.Must(t, err)
	// An older one is no reason to go on.
	testutil.Must(t, os.WriteFile(filepath.Join(dir, snapshotDir, snapshotID(45)), good, 0o600))
	for i := range good {
		altered := bytes.Clone(good)
		altered[i] ^= 1 << (i % 8)
		for how, bad := range map[string][]byte{"altered at ": altered, "cut at ": good[:i]} {
			overwrite(t, path, bad)
			_, err := Open(dir)
			checkComplaint(t, fmt.Sprint(how, i), err, path)
		}
	}
}

func TestLostFileIsNotTakenForANewServer(t *testing.T) {
	t.Parallel()
	for how, tc := range map[string]struct {
		name string
		lose func(string) error
	}{
		"log removed":       {logFile, os.Remove},
		"log emptied":       {logFile, func(path string) error { return os.Truncate(path, 0) }},
		"snapshots removed": {snapshotDir, os.RemoveAll},
	} {
		dir, _ := usedStore(t)
		path := filepath.Join(dir, tc.name)
		testutil.Must(t, tc.lose(path))
		_, err := Open(dir)
		checkComplaint(t, how, err, path)
	}
}

func TestDamageWhileRunningStopsTheServer(t *testing.T) {
	t.Parallel()
	headers := 2 * os.Getpagesize()
	for how, damage := range map[string]func([]byte) []byte{
		"an entry altered": func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("entry 101;"), []byte("entry 707;")) },
		"pages zeroed":     func(file []byte) []byte { clear(file[headers:]); return file },
		"cut short":        func(file []byte) []byte { return file[:headers] },
	} {
		dir, _ := usedStore(t)
		s, path := open(t, dir), filepath.Join(dir, logFile)
		ended, _ := run(t, s.health)
		good, err := os.ReadFile(path)
		testutil.Must(t, err)
		overwrite(t, path, damage(good))
		read := inBackground(func() error { return s.Log.GetLog(101, new(raft.Log)) })
		checkComplaint(t, how, <-ended, path)
		if s.Log.StoreLog(&raft.Log{Index: 204}) == nil || s.Condition().Err == nil {
			t.Errorf("%s: the store goes on", how)
		}
		if len(read) > 0 {
			t.Errorf("%s: GetLog returned %v, at which Raft panics", how, <-read)
		}
	}
}

func TestDamagedSnapshotIsNotSentToAFollower(t *testing.T) {
	t.Parallel()
	dir, _ := usedStore(t)
	s, path := open(t, dir), filepath.Join(dir, snapshotDir, snapshotID(50))
	ended, _ := run(t, s.health)
	testutil.Must(t, os.Truncate(path, 60))
	_, _, err := s.Snapshots.Open(snapshotID(50))
	checkComplaint(t, "Open", err, path)
	checkComplaint(t, "Run", <-ended, path)
}

func TestALogThatHasGoneBackIsRefused(t *testing.T) {
	t.Parallel()
	for how, write := range map[string]func(*Store){
		"an entry": func(s *Store) { appendEntries(t, s, 7, 204, 204) },
		"a vote":   func(s *Store) { testutil.Must(t, s.Votes.Set([]byte("vote"), []byte("b"))) },
	} {
		dir, _ := usedStore(t)
		path := filepath.Join(dir, logFile)
		before, err := os.ReadFile(path)
		testutil.Must(t, err)
		s := open(t, dir)
		write(s)
		testutil.Must(t, s.Close())
		overwrite(t, path, before)
		_, err = Open(dir)
		checkComplaint(t, "without "+how, err, path)
	}
}

// oldStore is usedStore with a log of format 1. The files that the release itself wrote are tested in compat/.
func oldStore(t *testing.T) (dir, want string) {
	dir, want = usedStore(t)
	s, path := open(t, dir), filepath.Join(dir, logFile)
	db, err := bbolt.Open(path+".old", 0o600, boltOptions)
	testutil.Must(t, err)
	testutil.Must(t, db.Update(func(tx *bbolt.Tx) error {
		entries, _ := tx.CreateBucket(oldEntriesBucket)
		heads, _ := tx.CreateBucket(oldHeadBucket)
		h := oldHead{head: *s.Votes.(*boltLog).head.Load(), Last: 203}
		for index := h.First; index <= h.Last; index++ {
			var entry raft.Log
			testutil.Must(t, s.Log.GetLog(index, &entry))
			key, header := binary.BigEndian.AppendUint64(nil, index), append(binary.BigEndian.AppendUint64(nil, entry.Term), byte(entry.Type))
			testutil.Must(t, entries.Put(key, boltfile.Seal(key, append(header, entry.Data...))))
		}
		body, err := structs.Stored.Marshal(h)
		return errors.Join(err, heads.Put(headKey, boltfile.Seal(headKey, body)))
	}))
	testutil.Must(t, errors.Join(db.Close(), s.Close(), os.Rename(path+".old", path), boltfile.RemoveWatermark(path)))
	return dir, want
}

func TestALogOfFormat1IsMigratedEvenAfterATryThatWasCutOff(t *testing.T) {
	t.Parallel()
	dir, want := oldStore(t)
	testutil.Must(t, os.WriteFile(filepath.Join(dir, logFile+draftSuffix), []byte("half of a new file"), 0o600))
	for _, when := range []string{"as it is migrated", "afterwards"} {
		s := open(t, dir)
		if contents(t, s) != want {
			t.Errorf("%s, the store reads differently", when)
		}
		testutil.Must(t, s.Close())
	}
}

func TestADamagedLogOfFormat1IsLeftAsItIs(t *testing.T) {
	t.Parallel()
	dir, _ := oldStore(t)
	path := filepath.Join(dir, logFile)
	good, err := os.ReadFile(path)
	testutil.Must(t, err)
	bad := bytes.ReplaceAll(good, []byte("entry 101;"), []byte("entry 707;"))
	overwrite(t, path, bad)
	_, err = Open(dir)
	checkComplaint(t, "an entry altered", err, path)
	if after, _ := os.ReadFile(path); !bytes.Equal(after, bad) {
		t.Error("the file was changed")
	}
}
