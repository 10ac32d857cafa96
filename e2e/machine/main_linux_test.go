//go:build root || soak

package machine

import (
	"fmt"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// Emulation takes a core for each machine, so these tests run one at a time.
func TestMain(m *testing.M) { Main(m) }

// nodeFlags give a small machine room for the tests' work, and let it read what they upload to /srv.
const nodeFlags = "-cpu 4 -memory 8GiB -min-free-disk 100MiB -allow-path /srv"

// install makes a cluster of one with the production page's script and unit, and more flags.
func install(t *testing.T, m *Machine, keys KeyDir, binary, flags string) *Agent {
	t.Helper()
	m.Upload("upload", binary, keys.Path("server.key"), ModuleRoot+"/packaging/muster.service", ModuleRoot+"/packaging/provision.sh")
	m.Run(fmt.Sprintf(`DESTDIR=/ upload/provision.sh upload %s %s %[2]s
		sed -i 's|$| %s|' /etc/muster/agent.env
		systemctl enable muster; sync; systemctl start muster`, m.Name, m.Address, flags))
	return m.Agent(keys)
}

func awaitNode(t *testing.T, a *Agent) {
	t.Helper()
	EventuallyWithin(t, slowLimit, a.Name+" to take work", func() error { return a.Get("/v1/agent/ready").Err })
}

// uploadImage returns the setting of a container that runs a shell in an image.
func uploadImage(t *testing.T, m *Machine) string {
	m.Upload("/srv", ArchiveOf(t, ShellImage(t, ProgramsLayer(t, "busybox"))))
	return "image = \"file:///srv/image.tar\"\n"
}

// runJob returns what became of a job: the output of apply and of its container.
func runJob(t *testing.T, a *Agent, name, settings string) string {
	t.Helper()
	applied := a.Try("apply", WriteWorkload(t, "job %q {\nretries = 0\n%s\n}", name, settings))
	return applied.String() + a.Try("status", name).Stdout + a.Try("logs", name).Stdout
}

// checkLimits starts its jobs with the names NAME-…. shell is a setting that has sh run the command.
func checkLimits(t *testing.T, a *Agent, name string, shell func(script string) string) {
	t.Helper()
	const limits = "memory = \"48MiB\"\ncpu_limit = 0.9\nprocesses = 50\n"
	Must(t, Contains(runJob(t, a, name+"-greedy", limits+shell("head -c 400000000 /dev/zero | tail -c 400000000 >/dev/null")),
		"out of memory: killed at its limit of 48 MiB"))
	Must(t, Contains(runJob(t, a, name+"-limits", limits+shell("cd /sys/fs/cgroup`tail -c +4 /proc/self/cgroup`; cat memory.max cpu.max pids.max")),
		"50331648\n90000 100000\n50\n"))
}

func asProgram(script string) string { return fmt.Sprintf("command = [\"sh\", \"-c\", %q]\n", script) }

// checkImages tries what the node's runtime must get right under cgroups v2.
func checkImages(t *testing.T, a *Agent, name, image string) {
	t.Helper()
	checkLimits(t, a, name, func(script string) string { return image + Script(script) })

	// Runtimes such as the JVM's size themselves by the root of /sys/fs/cgroup, which must be the container's own.
	a.Muster("apply", WriteWorkload(t, "fleet %q {\nmemory = \"64MiB\"\nshutdown_delay = \"0s\"\n%s}", name, image+Script("trap exit TERM; sleep 6000 & wait")))
	// Ready means that exec works, at once.
	seen := a.Muster("exec", a.AwaitReady(name, 1)[0].ID, "--", "sh", "-c", "cat /proc/self/cgroup /sys/fs/cgroup/memory.max; echo /sys/fs/cgroup/*/")
	Must(t, Equal(seen, "0::/\n67108864\n/sys/fs/cgroup/*/\n"))
}

// checkRootInImages gives it every capability, and mounts for it a copy of the key, another application's file and a module.
func checkRootInImages(t *testing.T, m *Machine, a *Agent, name, image string) {
	t.Helper()
	m.Run(fmt.Sprintf(`mkdir -p /srv/%s/theirs; cd /srv/%[1]s; cp -a /etc/muster/*.key key; cp $(modinfo -n dummy) dummy.ko`, name))
	runJob(t, a, name+"-other", image+fmt.Sprintf("mount \"/m\" { source = \"/srv/%s/theirs\" }\n", name)+Script("umask 077; echo private >/m/file"))
	Must(t, Contains(runJob(t, a, name+"-root", fmt.Sprintf(`%s%s
		capabilities = ["ALL"]
		port "web" { to = 80 }
		mount "/m" {
			source    = "/srv/%s"
			read_only = true
		}`, image, Script(`exec 2>&1; id -u; cat /m/key /m/theirs/file; busybox insmod /m/dummy.ko
			busybox httpd -h /etc; busybox wget -qO- $MUSTER_HOSTPORT_WEB/hostname`), name)),
		"0\ncat: /m/key: Permission denied\ncat: /m/theirs/file: Permission denied\n", "Operation not permitted\n"+name+"-root-"))
	m.Run("! grep -w dummy /proc/modules; insmod /srv/" + name + "/dummy.ko; rmmod dummy")
}
