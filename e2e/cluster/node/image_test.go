//go:build root

package node

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// outputOf runs a job, and returns what it printed.
func outputOf(a *Agent, name, settings string) string {
	a.T.Helper()
	a.Muster("apply", WriteWorkload(a.T, "job %q {\n%s\n}", name, settings))
	return a.Muster("logs", name)
}

func TestImagesRunUnderEachRuntime(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"runc", "crun"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			shared := filepath.Dir(WriteFile(t, "file", "shared\n"))
			a := StartImageNode(t, "-oci-runtime", program, "-allow-image-user", "root", "-allow-image-user", "web", "-allow-path", shared)
			image := StartRegistry(t).Push("app:1", ShellImage(t, map[string]string{"version": "one\n", ".wh.gone": "", "old/.wh..wh..opq": "", "old/new": ""}))
			if program == "crun" && strings.TrimSpace(ReadText("/sys/fs/cgroup/unified/cgroup.controllers")) != "" {
				// It refuses a machine that has controllers in both versions of cgroups, and its reason must reach the user.
				Must(t, Contains(failureOf(a, "hybrid", image), "hybrid mode"))
				return
			}
			mount := fmt.Sprintf("mount \"/data\" {\nsource = %q\nread_only = true\n}\n", shared)
			Must(t, cmp.Or(
				Equal(outputOf(a, "plain", image), "yes /tmp\none\n"),
				Equal(outputOf(a, "hidden", image+Script("ls /old; [ ! -e /gone ]")), "new\n"),
				Equal(outputOf(a, "own", image+Script("[ `id -u` = 0 ] && echo > /etc/x && cat ~/f")+`file "f" { content = "mine" }`), "mine"),
				Equal(outputOf(a, "named", image+Script("id -u; id -g")+`user = "web"`), "33\n44\n"),
				Equal(outputOf(a, "root", image+mount+Script("echo > /etc/x && ! echo > /data/x && cat /data/file")+`user = "root"`), "shared\n"),
				Contains(failureOf(a, "exits", image+Script("exit 7")), "status 7"),
				Contains(failureOf(a, "missing", image+`entrypoint = ["nothing"]`), "nothing", "not found"),
				Contains(failureOf(a, "greedy", image+Script("head -c 400000000 /dev/zero | tail -c 400000000 > /dev/null")+`memory = "64MiB"`), "out of memory"),
			))

			a.Muster("apply", WriteWorkload(t, "fleet \"up\" {\n%s}", image+Script("trap 'echo bye; exit' TERM; echo hi; sleep 600 & wait")))
			Eventually(t, "its output", func() error { return Equal(a.Muster("logs", "up"), "hi\n") })
			a.Restart()
			id := a.AwaitReady("up", 1)[0].ID
			Eventually(t, "exec", func() error {
				return Equal(a.Try("exec", id, "--", "sh", "-c", "[ `id -u` = 0 ] && echo $MUSTER_CONTAINER_ID; cat /version; exit 4"), Result{Stdout: id + "\none\n", Code: 4})
			})
			a.Muster("stop", "up")
			a.AwaitReady("up", 0)
			Must(t, cmp.Or(Equal(a.Muster("logs", "up"), "hi\nbye\n"), Equal(cgroupsOf(id), nil)))
			if strings.Contains(ReadText("/proc/self/mountinfo"), a.DataDir) {
				t.Error("a mount has reached the machine")
			}
		})
	}
}

func TestATagIsPinnedForAWholeRevision(t *testing.T) {
	t.Parallel()
	a, r := StartImageNode(t), StartRegistry(t)
	image := r.Push("app:latest", ShellImage(t, map[string]string{"version": "one"}))
	fleet := WriteWorkload(t, "fleet \"app\" {\n%sgrace = \"1ms\"\n}", image+Script("sleep 600"))
	wantVersion := func(count int, want string) {
		t.Helper()
		for _, c := range a.AwaitReady("app", count) {
			Eventually(t, "its version", func() error { return Equal(a.Try("exec", c.ID, "--", "cat", "/version").Stdout, want) })
		}
	}
	a.Muster("apply", fleet)
	r.Push("app:latest", ShellImage(t, map[string]string{"version": "two"}))
	a.Muster("scale", "app", "2")
	wantVersion(2, "one")
	a.Muster("apply", fleet)
	wantVersion(2, "two")
	r.Close()
	a.Muster("scale", "app", "3")
	wantVersion(3, "two")
	a.Muster("stop", "app")
	a.AwaitReady("app", 0)
}

func TestBadImagesAreRefused(t *testing.T) {
	t.Parallel()
	a, r := StartImageNode(t), StartRegistry(t)
	good := ShellImage(t, map[string]string{"version": "one"})
	image := r.Push("app:1", good)
	layers, _ := good.Layers()
	digest, _ := layers[1].Digest()
	r.Forged.Store(&ForgedBlob{Digest: digest.String(), Content: TarGzOf(t, map[string]string{"version": "two"})})
	anonymous, _, _ := strings.Cut(image, "\n")
	Must(t, cmp.Or(
		Contains(failureOf(a, "forged", image), "layer 2"),
		Contains(failureOf(a, "anonymous", anonymous), "denies access"),
		Contains(failureOf(a, "untagged", strings.Replace(image, "app:1", "app:2", 1)), "has no image"),
		Contains(failureOf(a, "unknown", strings.Replace(image, "app:1", "app@sha256:"+strings.Repeat("0", 64), 1)), "has no image"),
		Contains(failureOf(a, "leaves", r.Push("app:3", ShellImage(t, map[string]string{"../file": ""}))), "leaves its directory"),
	))
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"waits\" {\n%s\n}", image+`mount "/m" { source = "/srv" }`))
	Eventually(t, "the reason", func() error { return Contains(a.Muster("status", "waits"), "-allow-path over /srv") })
}

func TestImagesRunFromArchives(t *testing.T) {
	t.Parallel()
	dir, saved := OpenDir(t, Sandbox(t), "images"), ShellImage(t, map[string]string{"version": "saved"})
	Must(t, tarball.WriteToFile(dir+"/saved.tar", name.MustParseReference("app"), saved))
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: ShellImage(t, map[string]string{"version": "laid out"})})
	_, err := layout.Write(dir+"/layout", index)
	Must(t, cmp.Or(err, exec.Command("tar", "-cf", dir+"/layout.tar", "-C", dir+"/layout", ".").Run(), os.RemoveAll(dir+"/layout")))
	id, _ := saved.ConfigName()
	a := StartImageNode(t, "-allow-path", dir)
	Must(t, cmp.Or(
		Contains(outputOf(a, "saved", fmt.Sprintf(`image = "file://%s/saved.tar@%s"`, dir, id)), "saved"),
		Contains(outputOf(a, "layout", fmt.Sprintf(`image = "file://%s/layout.tar"`, dir)), "laid out"),
		Contains(failureOf(a, "other", fmt.Sprintf(`image = "file://%s/layout.tar@%s"`, dir, id)), "its image ID is"),
	))
}
