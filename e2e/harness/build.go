package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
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

// CloneOfThisTree commits the working tree to a repository of its own, and clones that by URL.
func CloneOfThisTree(t *testing.T, tag string) (clone, commit string) {
	t.Helper()
	origin, clone := OpenDir(t, Sandbox(t), "origin"), OpenDir(t, Sandbox(t), "clone")
	git := Invocation{Binary: "git", Env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.OK(t, "init", "--bare", origin)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Test"}, {"tag", tag}} {
		git.OK(t, append([]string{"-C", ModuleRoot, "--git-dir", origin, "--work-tree", ModuleRoot, "-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
	}
	git.OK(t, "clone", "file://"+origin, clone)
	return clone, git.OK(t, "-C", clone, "rev-parse", "HEAD")[:12]
}

// CloneOfRelease returns a clone at the last release.
func CloneOfRelease(t *testing.T) (clone string) {
	t.Helper()
	clone, git := OpenDir(t, Sandbox(t), "clone"), Invocation{Binary: "git"}
	git.OK(t, "clone", "--shared", "--no-checkout", ModuleRoot, clone)
	git.OK(t, "-C", clone, "checkout", releasedCommit)
	return clone
}

// BuildIn runs a build, which may take longer than WaitLimit. It shares the tests' build cache.
func BuildIn(t *testing.T, clone string, argv ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = clone, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=true", "GOBIN="+filepath.Join(clone, "bin"))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
}

// BuildDeb packages a clone, which it then removes. It builds for
// this machine alone, and with the tests' own setting of cgo, since any other recompiles everything.
func BuildDeb(t *testing.T, clone string) (deb string) {
	t.Helper()
	BuildIn(t, clone, "goreleaser", "check")
	config := ReadText(filepath.Join(clone, ".goreleaser.yaml"))
	Must(t, Contains(config, "env: [CGO_ENABLED=0]"))
	config = regexp.MustCompile(`targets: .*`).ReplaceAllString(strings.Replace(config, "CGO_ENABLED=0", "", 1), "targets: [linux_"+runtime.GOARCH+"]")
	BuildIn(t, clone, "goreleaser", "release", "--snapshot", "--config", WriteFile(t, "goreleaser.yaml", config))
	archive := Invocation{Binary: "sh"}.OK(t, "-c", `tar -tf "$0"/dist/*.tar.gz`, clone)
	Must(t, Contains(archive, "muster\n", "packaging/muster.service\n", "packaging/provision.sh\n"))
	debs, err := filepath.Glob(filepath.Join(clone, "dist", "*.deb"))
	Must(t, cmp.Or(err, Equal(len(debs), 1)))
	deb = filepath.Join(OpenDir(t, Sandbox(t), "deb"), filepath.Base(debs[0]))
	Must(t, cmp.Or(os.Rename(debs[0], deb), os.RemoveAll(clone)))
	return deb
}
