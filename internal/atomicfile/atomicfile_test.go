package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestAFailedWriteLeavesOnlyTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, broken := filepath.Join(dir, "f"), errors.New("broken")
	testutil.Must(t, errors.Join(WriteUnsynced(path, []byte("first")), WriteFile(path, []byte("old"))))
	err := Write(path, 0o755, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		return errors.Join(err, broken)
	})
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); !errors.Is(err, broken) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, and %q among %v", err, content, entries)
	}
}
