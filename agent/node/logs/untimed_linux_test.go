package logs

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestTheFilesOfFormat1AreTrimmed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "stdout"), bytes.Repeat([]byte("x"), 3<<20), 0o600))
	must(t, TrimUntimed(dir, structs.MiB))
	chunk, err := Read(dir, &wire.LogQuery{})
	if err != nil || chunk.StdoutSkipped != 2<<20+trimUnit || !bytes.Equal(chunk.Stdout, bytes.Repeat([]byte("x"), wire.MaxLogChunkBytes)) {
		t.Errorf("got %.9q after %d bytes, %v", chunk.Stdout, chunk.StdoutSkipped, err)
	}
}
