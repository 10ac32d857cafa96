//go:build (root && linux) || interop

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// releasedCommit is the last release.
const releasedCommit = "8cefcd2"

func buildReleased(t *testing.T) (binary string) {
	source, binary := openDir(t, sandbox(t), "released"), filepath.Join(openDir(t, sandbox(t), "bin"), "muster")
	build := exec.Command("bash", "-eo", "pipefail", "-c", `git archive "$0" | tar -x -C "$1"; go build -C "$1" -buildvcs=false -ldflags='-s -w' -o "$2" .`, releasedCommit, source, binary)
	build.Dir = moduleRoot
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build commit %s, which the clone must have: %v\n%s", releasedCommit, err, output)
	}
	return binary
}
