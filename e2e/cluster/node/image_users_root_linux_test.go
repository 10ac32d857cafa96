//go:build root

package node

import (
	"archive/tar"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func ownerOf(t *testing.T, path string) int {
	t.Helper()
	info, err := os.Stat(path)
	Must(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func mountOf(target, source string, more ...string) string {
	return fmt.Sprintf("mount %q {\nsource = %q\n%s\n}\n", target, source, strings.Join(more, "\n"))
}

func TestRootInAnImageIsNobodyOnTheMachine(t *testing.T) {
	t.Parallel()
	allowed := OpenDir(t, Sandbox(t), "allowed")
	own, key := filepath.Join(allowed, "own"), filepath.Join(allowed, "key")
	Must(t, cmp.Or(os.Mkdir(own, 0o755), os.WriteFile(key, []byte("secret"), 0o640)))
	a := StartImageNode(t, "-allow-path", allowed)
	image := StartRegistry(t).Push("app:1", ShellImage(t, ProgramsLayer(t, "chown", "setpriv", "unshare", "grep")))
	everything := mountOf("/all", allowed, "read_only = true") + "capabilities = [\"ALL\"]\n"

	outputOf(a, "first", image+mountOf("/data", own)+Script("umask 077; echo one >/data/roots; echo two >/data/webs; chown web /data/webs"))
	if root, web := ownerOf(t, own+"/roots"), ownerOf(t, own+"/webs"); root < 70000 || root > 99999 || web < 1<<31 || web%65536 != 33 {
		t.Errorf("on the machine, its root is %d and its web is %d", root, web)
	}
	Must(t, cmp.Or(
		Contains(failureOf(a, "intruder", image+mountOf("/data", own)+Script("touch /data/new || exit 1")), own+" belongs to the machine's uid", "run chown -R "),
		// An earlier build's container had the application's uid too, whatever the image's user.
		Equal(outputOf(a, "first", image+mountOf("/data", own)+"user = \"web\"\n"+Script("echo more >>/data/roots; cat /data/roots")), "one\nmore\n"),
		Equal(outputOf(a, "first", image+mountOf("/data", own)+Script("setpriv --reuid 33 --regid 44 --clear-groups cat /data/webs")), "two\n"),
		Equal(outputOf(a, "other", image+everything+Script("cat /all/key /all/own/roots /all/own/webs 2>&1 | grep -c denied")), "3\n"),
		Equal(outputOf(a, "filtered", image+Script("grep -E '^(CapEff|Seccomp):' /proc/self/status; ! unshare -U true 2>/dev/null")), "CapEff:\t00000000a80425fb\nSeccomp:\t2\n"),
		Equal(outputOf(a, "fewer", image+`capabilities = ["-all", "cap_kill"]`+"\n"+Script("grep CapEff /proc/self/status")), "CapEff:\t0000000000000020\n"),
		Equal(outputOf(a, "more", image+"user = \"web\"\ncapabilities = [\"KILL\"]\n"+Script("grep CapEff /proc/self/status")), "CapEff:\t0000000000000020\n"),
		Equal(outputOf(a, "unlisted", image+"user = \"1234\"\n"+Script("id -g; id -un")), "0\nmuster-unlisted\n"),
		Equal(outputOf(a, "large", image+"user = \"1000660000:5\"\n"+Script("id -u; id -g")), "1000660000\n5\n"),
	))
}

func TestARealAccountGetsNoMoreCapabilities(t *testing.T) {
	t.Parallel()
	a := StartImageNode(t, "-allow-image-user", "root")
	image := StartRegistry(t).Push("app:1", ShellImage(t)) + "user = \"root\"\n"
	Must(t, cmp.Or(
		Equal(strings.Fields(outputOf(a, "real", image+Script("cat /proc/self/uid_map"))), []string{"0", "0", "4294967295"}),
		Contains(failureOf(a, "mighty", image+`capabilities = ["SYS_ADMIN"]`), "CAP_SYS_ADMIN would count on the machine"),
	))
}

func TestAMachineWithoutUserNamespacesSaysSo(t *testing.T) {
	t.Parallel()
	// The agent is root in a user namespace that has none of the ids to give.
	a := StartServers(t, 1, func(a *Agent) { a.Exec.Prefix = []string{"unshare", "--map-root-user", "--mount"} })[0]
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"waits\" {\nimage = \"example.test/app@sha256:%064d\"\n}", 0))
	Eventually(t, "the reason", func() error {
		return Contains(a.Try("why", "waits").Stdout, "unable to give an image a user namespace", "-subuid-range")
	})
}

func TestAnImagesConfigurationIsHonoured(t *testing.T) {
	t.Parallel()
	tree := OpenDir(t, Sandbox(t), "tree")
	Must(t, os.Mkdir(tree+"/inner", 0o755))
	a := StartServers(t, 1, WithFlags("-allow-path", tree), func(a *Agent) {
		a.Exec.Prefix = []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs none "$0" && echo deep >"$0/file" && exec "$@"`, tree + "/inner"}
	})[0]
	Must(t, a.Put("/v1/kv/login", "me:secret").Err)
	registry := StartRegistry(t)
	base := ShellImage(t, ProgramsLayer(t, "setpriv", "stat"), map[string]string{
		"app": "#!/bin/sh\necho $PWD $HOME", "home/web/": "", "etc/hostname": "stale", "text": "no program",
		"etc/passwd": "root:x:0:0::/:\nweb:x:33:44::/home/web:\n", "etc/group": "web:x:44:\naudio:x:29:web\n",
	})
	plain := registry.Push("plain:1", Configured(t, base, v1.Config{Cmd: []string{"./app"}, User: "web", Volumes: map[string]struct{}{"/var/data": {}}}))
	shell := registry.Push("shell:1", base)
	inShell := func(script string) string { return fmt.Sprintf("command = [\"sh\", \"-c\", %q]\n", script) }
	hostname, _ := os.Hostname()
	Must(t, cmp.Or(
		Equal(outputOf(a, "plain", plain), "/ /home/web\n"),
		Equal(outputOf(a, "groups", plain+inShell("id -G; ls -d /var/data; cat /etc/hostname")), "44 29\n/var/data\n"+hostname+"\n"),
		Equal(outputOf(a, "beside", plain+inShell("cat f; echo $HOME")+`file "f" { content = "at " }`), "at /muster\n"),
		Equal(outputOf(a, "elsewhere", plain+"workdir = \"/tmp\"\ncommand = [\"/app\"]"), "/tmp /home/web\n"),
		Equal(outputOf(a, "files", shell+Script("stat -c %a /etc/new/key; setpriv --reuid 33 cat /gone ~/f")+
			"file \"/gone\" { content = \"one \" }\nfile \"f\" { content = \"two\" }\nfile \"/etc/new/key\" {\ncontent = \"k\"\nmode = \"0400\"\n}"), "400\none two"),
		Equal(outputOf(a, "nested", shell+mountOf("/m", tree, "read_only = true")+Script("cat /m/inner/file; ! echo 2>/dev/null >/m/inner/new")), "deep\n"),
		// The orphan is gone once the init has reaped it, and the shell is not that.
		Equal(outputOf(a, "orphans", shell+Script("pid=`sh -c 'sleep 0 & echo $!'`; while [ -e /proc/$pid ]; do sleep 0.01; done; echo via 1 >/proc/1/fd/1; [ $$ != 1 ]")), "via 1\n"),
		Equal(outputOf(a, "own-init", registry.Push("init:1", ShellImage(t, map[string]string{"init": "#!/bin/sh\necho $$"}))+`entrypoint = ["/init"]`), "1\n"),
		Equal(outputOf(a, "cleared", shell+"entrypoint = [\"\"]\ncommand = [\"id\", \"-u\"]"), "0\n"),
		Equal(outputOf(a, "linked", registry.Push("linked:1", WithEntries(t, ShellImage(t, map[string]string{"store/passwd": "app:x:5:6::/:"}),
			tar.Header{Typeflag: tar.TypeSymlink, Name: "etc/passwd", Linkname: "/store/passwd"}))+Script("id -g")+`user = "app"`), "6\n"),
		Contains(failureOf(a, "text", plain+`command = ["/text"]`), "neither built for this machine nor a script"),
	))

	trapping := Script("trap 'echo int; exit' INT; trap 'echo usr1; exit' USR1; echo up; while :; do sleep 0.05; done")
	interrupted := registry.Push("int:1", Configured(t, base, v1.Config{Entrypoint: []string{"sh", "-c"}, StopSignal: "SIGINT"}))
	for name, tc := range map[string]struct{ settings, output, exit string }{
		"images":  {interrupted + trapping, "up\nint\n", "exit status 0"},
		"own":     {interrupted + trapping + `stop_signal = "usr1"`, "up\nusr1\n", "exit status 0"},
		"deaf":    {shell + Script("echo up; exec sleep 600"), "up\n", "exit status 143"},
		"dropped": {shell + Script("exec setpriv --reuid 33 sh -c 'echo up; exec sleep 600'") + `capabilities = ["-ALL", "SETUID"]`, "up\n", "exit status 143"},
		"program": {inShell("trap 'echo usr1; exit 0' USR1; echo up; sleep 600 & wait") + `stop_signal = "SIGUSR1"`, "up\nusr1\n", "exit status 0"},
	} {
		a.Muster("apply", WriteWorkload(t, "fleet %q {\ngrace = \"10m\"\n%s\n}", name, tc.settings))
		id := a.AwaitReady(name, 1)[0].ID
		a.AwaitLogs(id, "up")
		a.Muster("stop", name)
		ended := a.AwaitContainer(id, "stopped", IsEnded)
		Must(t, cmp.Or(Equal(a.Muster("logs", id), tc.output), Equal(fmt.Sprint("exit status ", ended.Process.Exit.Code), tc.exit)))
	}
}

func TestAWriterIsKeptOutOfWhatIsMountedBeneathAnothers(t *testing.T) {
	t.Parallel()
	srv := OpenDir(t, Sandbox(t), "srv")
	Must(t, cmp.Or(os.MkdirAll(srv+"/outer/db", 0o755), os.Mkdir(srv+"/db", 0o755)))
	a := StartServers(t, 1, WithFlags("-allow-path", srv), WithPrefix("unshare", "--mount", "sh", "-c", `mount --bind "$0/db" "$0/outer/db" && exec "$@"`, srv))[0]
	Must(t, a.Put("/v1/kv/login", "me:secret").Err)
	image := StartRegistry(t).Push("app:1", ShellImage(t)) + Script("exec sleep 600")
	a.Muster("apply", WriteWorkload(t, "fleet \"outer\" {\n%s}", image+mountOf("/data", srv+"/outer")))
	Must(t, Contains(failureOf(a, "inner", image+mountOf("/data", srv+"/db")), "in use by outer-"))
}

func TestNothingStaysBesideAnImageButItsInit(t *testing.T) {
	t.Parallel()
	a := StartImageNode(t)
	a.Muster("apply", WriteWorkload(t, "fleet \"idle\" {\n%s}", StartRegistry(t).Push("app:1", ShellImage(t))+Script("exec sleep 600")))
	init, keeper := a.AwaitReady("idle", 1)[0].Process.PID, keepertest.PID(a.DataDir+"/work")
	Eventually(t, "the launcher to go", func() error {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", keeper))
		var children []string
		for _, list := range lists {
			children = append(children, strings.Fields(ReadText(list))...)
		}
		return Equal(children, []string{strconv.Itoa(init)})
	})
	Must(t, Equal(a.Try("exec", "idle", "--", "nothing").Code, 127))
	var size, residentPages int
	_, err := fmt.Sscan(ReadText(fmt.Sprintf("/proc/%d/statm", init)), &size, &residentPages)
	Must(t, cmp.Or(err, Equal(size*os.Getpagesize() < 1<<20, true)))
}
