package harness

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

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
