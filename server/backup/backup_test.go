package backup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheNewestSnapshotsAreKeptThoughTheClockWentBack(t *testing.T) {
	s := &Schedule{Dir: t.TempDir(), Node: "a", Retain: 3}
	names := []string{"a-20260101T110000Z-3.snap", "a-20260101T115800Z-1.snap", "a-20260101T115900Z-2.snap", "a-20260101T110100Z-4.snap"}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(s.Dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err := s.prune(names[3])
	if left, _ := fs.Glob(os.DirFS(s.Dir), "*"); err != nil || !slices.Equal(left, []string{names[0], names[3], names[2]}) {
		t.Errorf("%q are left; error %v", left, err)
	}
}
