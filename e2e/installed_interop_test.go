//go:build interop

package e2e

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

// cloneOfThisTree commits the working tree to a repository of its own, and clones that by URL.
func cloneOfThisTree(t *testing.T, tag string) (clone, commit string) {
	t.Helper()
	tree, err := filepath.Abs(moduleRoot)
	must(t, err)
	origin, clone := openDir(t, sandbox(t), "origin"), openDir(t, sandbox(t), "clone")
	git := invocation{Binary: "git", Env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.ok(t, "init", "--bare", origin)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Test"}, {"tag", tag}} {
		git.ok(t, append([]string{"-C", tree, "--git-dir", origin, "--work-tree", tree, "-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
	}
	git.ok(t, "clone", "file://"+origin, clone)
	return clone, git.ok(t, "-C", clone, "rev-parse", "HEAD")[:12]
}

// buildIn runs a build, which may take longer than waitLimit. It shares the tests' build cache.
func buildIn(t *testing.T, clone string, argv ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = clone, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=true", "GOBIN="+filepath.Join(clone, "bin"))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
}

// runInstalledDemo checks the demo of an installed program, and leaves it running.
func runInstalledDemo(t *testing.T, program string) *agent {
	t.Helper()
	first := newAgent(t, withAddress(demoAddress()))
	demo := invocation{Binary: program}.start(t, "demo", "-bind", first.Address)
	eventually(t, "the demo", func() error {
		if demo.exited() {
			t.Fatal(demo.wait())
		}
		return contains(demo.output(), "Ctrl-C")
	})
	expectServing(t, first.awaitPassing("web", 3), first.awaitReady("web", 3))
	must(t, equal(strings.Count(first.muster("logs", "primes"), "primes from"), 12))
	must(t, cmp.Or(contains(demo.output(), "http://"+first.httpAddr()+"/ui/"), contains(first.get("/ui/").Body, "<title>muster</title>", "app.js")))
	must(t, equal(first.get("/ui/app.js").Body == readText(moduleRoot+"/agent/frontend/ui/dist/app.js"), true))
	return first
}

func TestInstalledByGo(t *testing.T) {
	t.Parallel()
	clone, commit := cloneOfThisTree(t, "v1.2.3")
	buildIn(t, clone, "go", "install", ".")
	program := filepath.Join(openDir(t, sandbox(t), "bin"), "muster")
	must(t, cmp.Or(os.Rename(filepath.Join(clone, "bin", "muster"), program), os.RemoveAll(clone)))
	must(t, contains(invocation{Binary: program}.ok(t, "version"), "muster 1.2.3 (commit "+commit+","))
	runInstalledDemo(t, program)
}

// buildDeb builds for this machine alone, and with the tests' own setting of cgo, since any other recompiles everything.
func buildDeb(t *testing.T) (deb, commit string) {
	t.Helper()
	clone, commit := cloneOfThisTree(t, "v1.2.3-rc1")
	buildIn(t, clone, "goreleaser", "check")
	config := readText(filepath.Join(clone, ".goreleaser.yaml"))
	must(t, contains(config, "env: [CGO_ENABLED=0]"))
	config = regexp.MustCompile(`targets: .*`).ReplaceAllString(strings.Replace(config, "CGO_ENABLED=0", "", 1), "targets: [linux_"+runtime.GOARCH+"]")
	buildIn(t, clone, "goreleaser", "release", "--snapshot", "--config", writeFile(t, "goreleaser.yaml", config))
	archive := invocation{Binary: "sh"}.ok(t, "-c", `tar -tf "$0"/dist/*.tar.gz`, clone)
	must(t, contains(archive, "muster\n", "packaging/muster.service\n", "packaging/provision.sh\n"))
	debs, err := filepath.Glob(filepath.Join(clone, "dist", "*.deb"))
	must(t, cmp.Or(err, equal(len(debs), 1)))
	deb = filepath.Join(sandbox(t), "muster.deb")
	must(t, cmp.Or(os.Rename(debs[0], deb), os.RemoveAll(clone)))
	return deb, commit
}

func TestInstalledFromTheDeb(t *testing.T) {
	t.Parallel()
	deb, commit := buildDeb(t)
	root := openDir(t, sandbox(t), "root")
	for _, dir := range []string{"run/systemd/system", "var/lib/dpkg", "var/lib/muster"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	// No systemd runs here, so this one only says what it is asked.
	systemctl := writeFile(t, "systemctl", "#!/bin/sh\necho \"asked to $*\"\n")
	must(t, os.Chmod(systemctl, 0o755))
	dpkg := func(args ...string) (asked []string) {
		output := invocation{Binary: "dpkg", Env: []string{"PATH=" + filepath.Dir(systemctl) + ":" + os.Getenv("PATH")}}.ok(t,
			append([]string{"--root=" + root, "--log=" + os.DevNull, "--force-script-chrootless,not-root,bad-path"}, args...)...)
		for _, match := range regexp.MustCompile(`asked to (.*)`).FindAllStringSubmatch(output, -1) {
			asked = append(asked, match[1])
		}
		return asked
	}

	must(t, equal(dpkg("--install", deb), []string{"daemon-reload"}))
	program := root + "/usr/bin/muster"
	must(t, contains(invocation{Binary: program}.ok(t, "version"), "muster 1.3.0-dev.", "commit "+commit+","))
	must(t, contains(readText(root+"/usr/lib/systemd/system/muster.service"), "KillMode=process"))
	must(t, contains(readText(root+"/usr/share/doc/muster/THIRD-PARTY.txt"), "github.com/hashicorp/raft v", "Mozilla Public License", "Preact"))
	first := runInstalledDemo(t, program)

	const flags = "MUSTER_FLAGS=-server\n"
	kept := []string{root + "/etc/muster/agent.env", root + "/etc/muster/muster.key", root + "/var/lib/muster/state"}
	for _, path := range kept {
		must(t, os.WriteFile(path, []byte(flags), 0o600))
	}
	before := processesOf(first.awaitReady("web", 3))
	must(t, equal(dpkg("--install", deb), []string{"daemon-reload", "try-restart muster.service"}))
	must(t, equal(processesOf(first.awaitReady("web", 3)), before))
	expectServing(t, first.awaitPassing("web", 3), first.awaitReady("web", 3))

	must(t, equal(dpkg("--remove", "muster"), []string{"disable --now muster.service", "daemon-reload"}))
	must(t, cmp.Or(equal(readText(program), ""), equal(readText(kept[0]), flags)))
	dpkg("--purge", "muster")
	must(t, equal([]string{readText(kept[0]), readText(kept[1]), readText(kept[2])}, []string{"", flags, flags}))
}
