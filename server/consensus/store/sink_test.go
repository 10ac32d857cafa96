package store

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var errPlanted = errors.New("planted fault")

// faultyFile fails one of its steps, counted from 1.
type faultyFile struct {
	draftFile
	untilFault int
}

func (f *faultyFile) step() error {
	if f.untilFault--; f.untilFault == 0 {
		return errPlanted
	}
	return nil
}

func (f *faultyFile) Sync() error  { return cmp.Or(f.draftFile.Sync(), f.step()) }
func (f *faultyFile) Close() error { return cmp.Or(f.draftFile.Close(), f.step()) }

func (f *faultyFile) Write(data []byte) (int, error) {
	if err := f.step(); err != nil {
		n, _ := f.draftFile.Write(data[:len(data)/2])
		return n, err
	}
	return f.draftFile.Write(data)
}

func TestSnapshotFailsAtEachStepInTurn(t *testing.T) {
	t.Parallel()
	dir, before := usedStore(t)
	s := open(t, dir)
	state := strings.Repeat(strings.Repeat("x", 999)+"\n", 3*bufferBytes/1000+10)
	onlyFile := func(name string) bool {
		files, err := os.ReadDir(filepath.Join(dir, snapshotDir))
		files = slices.DeleteFunc(files, func(file os.DirEntry) bool { return file.Name() == spareName })
		return err == nil && len(files) == 1 && files[0].Name() == name
	}
	const steps = 8 // create, four buffers, the checksum, sync and close
	for faultAt := 1; faultAt <= steps+1; faultAt++ {
		s.Snapshots.(*snapshots).create = func(dir string) (_ draftFile, err error) {
			file := &faultyFile{untilFault: faultAt}
			if err = file.step(); err == nil {
				file.draftFile, err = s.Snapshots.(*snapshots).createDraft(dir)
			}
			return file, err
		}
		if err := takeSnapshot(s, 200, state); faultAt > steps {
			must(t, err)
		} else if !errors.Is(err, errPlanted) || contents(t, s) != before || !onlyFile(snapshotID(50)) || s.Condition().Err != nil {
			t.Fatalf("a fault at step %d gave %v, or changed the store", faultAt, err)
		}
	}
	if !strings.HasSuffix(contents(t, s), state) || !onlyFile(snapshotID(200)) {
		t.Error("the snapshot without a fault did not replace the old one")
	}
}

func TestDraftLeftByACrashIsRemoved(t *testing.T) {
	t.Parallel()
	dir, want := usedStore(t)
	draft, err := new(snapshots).createDraft(filepath.Join(dir, snapshotDir))
	must(t, err)
	must(t, draft.Close())
	got := contents(t, open(t, dir))
	if _, err := os.Stat(draft.Name()); got != want || err == nil {
		t.Error("the draft stays, or has changed the store")
	}
}
