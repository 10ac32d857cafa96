//go:build root

package apps

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// dataImage declares a volume, in which it has a file of user web's.
func dataImage(t *testing.T, user string) v1.Image {
	image := WithEntries(t, ShellImage(t, ProgramsLayer(t, "stty", "stat", "touch", "test")),
		tar.Header{Typeflag: tar.TypeDir, Name: "var/data", Mode: 0o750, Uid: 33, Gid: 44}, tar.Header{Typeflag: tar.TypeReg, Name: "var/data/seed", Mode: 0o600, Uid: 33, Gid: 44},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "data", Linkname: "/var/data"})
	return Configured(t, image, v1.Config{Entrypoint: []string{"sh", "-c"}, User: user, Volumes: map[string]struct{}{"/var/data": {}}})
}

func TestAnImagesVolumeMustBeAccountedFor(t *testing.T) {
	t.Parallel()
	archive := ArchiveOf(t, dataImage(t, ""))
	a := StartImageNode(t, "-allow-path", archive)
	for i, image := range []string{StartRegistry(t).Push("db:1", dataImage(t, "")), fmt.Sprintf("image = \"file://%s\"\n", archive)} {
		define := func(kind, script, more string) string {
			return WriteWorkload(t, "%s \"%[1]s%d\" {\n%s%s%s\n}", kind, i, image, Script(script), more)
		}
		Must(t, Contains(a.Refuses("apply", define("fleet", "true"+idle, "")), `volume "data" { path = "/var/data" }`, `scratch = ["/var/data"]`))
		a.Muster("apply", define("fleet", "true"+idle, `scratch = ["/var/data"]`))
		a.Muster("apply", define("job", "true", ""))
	}
	Must(t, Contains(a.Muster("status", "fleet1"), "failed"))
	Must(t, Equal(a.Phases("fleet0"), map[api.Phase]int{api.PhaseRunning: 1})) // the leader refused it before anything ran
}

func TestVolumesTasksAndDebuggingInImages(t *testing.T) {
	runtimes := []string{"runc", "crun"}
	if strings.TrimSpace(ReadText("/sys/fs/cgroup/unified/cgroup.controllers")) != "" {
		runtimes = runtimes[:1] // crun refuses a machine that has controllers in both versions of cgroups
	}
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			a, registry, local := StartImageNode(t, "-oci-runtime", runtime), StartRegistry(t), OpenDir(t, Sandbox(t), "local")
			asRoot, asWeb := registry.Push("root:1", dataImage(t, "")), registry.Push("web:1", dataImage(t, "web"))
			a.Muster("apply", WriteWorkload(t, `fleet "db" {
				%s%s
				network = "private"
				volume "data" { path = "/var/data" }
				check "up" { command = ["test", "-e", "/tmp/up"] }
				init "first" { %s }
				sidecar "other" {
					%s%s
				}
			}`, asRoot, Script("echo made >/tmp/up"+idle), strings.TrimSpace(Script("echo init >/var/data/log; echo home >/muster/note")),
				asWeb, Script("cat /muster/note /var/data/log; id -u; touch /var/data/webs"+idle)))
			c := a.AwaitReady("db", 1)[0]
			awaitOutput(t, a, []string{"logs", "-task", "other", "db"}, "home\ninit\n33\n")
			awaitOutput(t, a, []string{"exec", "db", "--", "stat", "-c", "%n %u:%g %a", "/var/data", "/var/data/seed", "/var/data/log", "/var/data/webs"},
				"/var/data 33:44 750\n/var/data/seed 33:44 600\n/var/data/log 0:0 644\n/var/data/webs 33:44 644\n")
			Must(t, Equal(a.Muster("exec", "db", "--", "cat", "/proc/net/dev") == ReadText("/proc/net/dev"), false))
			Must(t, Equal(a.Muster("exec", "db", "--", "stat", "-Lc", "%i", "/proc/self/ns/net"), a.Muster("exec", "-task", "other", "db", "--", "stat", "-Lc", "%i", "/proc/self/ns/net")))

			useShell(t, a, "exec -t db -- sh")
			useShell(t, a, "run -t -image-auth-kv login -entrypoint sh -image "+strings.Split(asWeb, `"`)[1])

			piped := a.Command()
			piped.Stdin = "typed\n"
			Must(t, Equal(piped.OK(t, "run", "-i", "-image-auth-kv", "login", "-entrypoint", "cat", "-image", strings.Split(asWeb, `"`)[1], "--", "/dev/stdin"), "typed\n"))
			Must(t, Equal(piped.OK(t, "exec", "-i", "-task", "other", "db", "--", "cat", "/dev/stdin"), "typed\n"))

			given := WriteFile(t, "given", "given\n")
			a.Muster("cp", given, "db:/etc/given")
			a.Muster("cp", given, "db:/data/given")
			Must(t, Equal(a.Muster("exec", "db", "--", "stat", "-c", "%u", "/etc/given", "/var/data/given"), "0\n33\n"))
			Must(t, Contains(a.Refuses("cp", "db:/proc/1/environ", local), "the kernel's"))
			a.Muster("stop", "db")
			a.Muster("cp", c.ID+":/etc", local)
			a.Muster("cp", c.ID+":/var", local)
			Must(t, Equal(ReadText(local+"/etc/given")+ReadText(local+"/var/data/log"), "given\ninit\n"))
			Must(t, Contains(ReadText(local+"/etc/passwd"), "web:x:33"))

			// Whoever runs next gets the files: another user of an image, or a program of the machine.
			a.Muster("apply", WriteWorkload(t, "fleet \"db\" {\n%suser = \"1234\"\n%svolume \"data\" { path = \"/var/data\" }\n}", asWeb, Script("echo more >>/var/data/log"+idle)))
			a.Muster("apply", WriteWorkload(t, "fleet \"db\" {\n%svolume \"data\" { path = \"data\" }\n}", shell("echo last >>data/log; cat data/log"+idle)))
			awaitOutput(t, a, []string{"logs", "db"}, "init\nmore\nlast\n")
		})
	}
}
