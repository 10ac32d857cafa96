package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const ModulePath = "github.com/muster-cluster/muster/"

// Layers lists the top folders. A package imports only its own and those after it.
var Layers = []string{".", "command", "agent", "server", "fsm", "api", "rpc", "structs", "internal"}

// releasedCommit is the last release.
const releasedCommit = "8cefcd2"

// build puts the program in dir at target. `go run`, unlike `go build`, keeps what it links in
// the build cache, so all the packages of tests share one link.
func build(target, dir string, flags ...string) error {
	args := slices.Concat([]string{"run", "-C", dir, "-buildvcs=false", "-ldflags=-s -w", "-exec", "install -m 755"}, flags, []string{".", target})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", dir, err, output)
	}
	return nil
}

// Build compiles the program in a folder of the repository, and returns its path.
func Build(t testing.TB, folder string) (binary string) {
	t.Helper()
	binary = filepath.Join(OpenDir(t, Sandbox(t), "bin"), filepath.Base(folder))
	Must(t, build(binary, filepath.Join(ModuleRoot, folder)))
	return binary
}

// Overlay maps the names of files in the repository to the text that a build sees in their place.
type Overlay map[string]string

// Replace changes a passage, which the file must have just once.
func (o Overlay) Replace(t testing.TB, file, passage, with string) {
	t.Helper()
	source := cmp.Or(o[file], ReadText(filepath.Join(ModuleRoot, file)))
	if n := strings.Count(source, passage); n != 1 {
		t.Fatalf("%s has %q %d times, not once; find the change a new place", file, passage, n)
	}
	o[file] = strings.Replace(source, passage, with, 1)
}

// Build compiles muster with the overlay. The source stays as it is.
func (o Overlay) Build(t testing.TB) (binary string) {
	t.Helper()
	files := map[string]string{}
	for name, text := range o {
		files[filepath.Join(ModuleRoot, name)] = WriteFile(t, filepath.Base(name), text)
	}
	description, err := json.Marshal(map[string]map[string]string{"Replace": files})
	Must(t, err)
	binary = filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	Must(t, build(binary, ModuleRoot, "-overlay", WriteFile(t, "overlay.json", string(description))))
	return binary
}

// BuildReleased compiles the last release, which the clone must have.
func BuildReleased(t testing.TB) (binary string) {
	t.Helper()
	source, binary := OpenDir(t, Sandbox(t), "released"), filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	Invocation{Binary: "bash"}.OK(t, "-o", "pipefail", "-c", `git -C "$0" archive "$1" | tar -x -C "$2"`, ModuleRoot, releasedCommit, source)
	Must(t, build(binary, source))
	return binary
}
