//go:build root

package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func shell(a *Agent, script string) Result { return a.Try("run", "--", "sh", "-c", script) }

func TestApplicationsCannotReachEachOtherOrTheAgent(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]os.FileMode{"open parent": 0o755, "closed parent": 0o700} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := OpenDir(t, Sandbox(t), "parent")
			Must(t, os.Chmod(parent, mode))
			a := StartServers(t, 1, WithFlags("-pass-env", "PASSED"), WithEnv("PASSED=yes", "KEPT=yes"),
				func(a *Agent) { a.DataDir = OpenDir(t, parent, "data") })[0]
			a.Muster("apply", WriteWorkload(t, `fleet "other" { command = ["sh", "-c", "id -u; echo > secret; exec sleep 600"] }`))
			other := a.AwaitReady("other", 1)[0]
			Eventually(t, "its uid", func() error { return Contains(a.Muster("logs", "other"), "\n") })

			own := shell(a, `id -u; echo "$PASSED,$KEPT" > "$HOME/file"; cat file > /dev/stderr`)
			uid, _ := strconv.Atoi(strings.TrimSpace(own.Stdout))
			if own.Code != 0 || uid < 70000 || own.Stdout == a.Muster("logs", "other") || own.Stderr != "yes,\n" {
				t.Fatalf("want a uid of its own, a home and one variable: %s", own)
			}
			files := filepath.Join(a.DataDir, "work", "containers", other.ID)
			for _, script := range []string{
				"ls " + a.DataDir, "cat " + a.DataDir + "/node.json", "ls " + a.DataDir + "/raft", "ls " + filepath.Dir(files),
				"cat " + files + "/log-0000000000000000-0000000000000000", "echo forged > " + files + "/pipes/stdout",
				"cat " + files + "/state", "cat " + files + "/home/secret",
				fmt.Sprintf("cat /proc/%d/environ", other.Process.PID), fmt.Sprint("kill -0 ", other.Process.PID), fmt.Sprint("kill -0 ", a.PID),
			} {
				if r := shell(a, script); r.Code != 1 && r.Code != 2 {
					t.Errorf("%s should fail: %s", script, r)
				}
			}
			a.Muster("stop", "other")
		})
	}
}

func TestANamedUserNeedsTheOperatorsLeave(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-allow-user", "nobody"))[0]
	job := "job %[1]q {\n user = %[1]q\n command = [\"id\", \"-un\"]\n}"
	a.Muster("apply", WriteWorkload(t, job, "nobody"))
	Must(t, Equal(a.Muster("logs", "nobody"), "nobody\n"))
	a.Muster("apply", "-detach", WriteWorkload(t, job, "root"))
	Eventually(t, "the reason", func() error { return Contains(a.Muster("status", "root"), "without -allow-user root") })
}

func TestAKillForMemorySaysSo(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	for _, after := range []string{"true", "sleep 600"} {
		r := a.Try("run", "-memory", "64MiB", "--", "sh", "-c", "head -c 400000000 /dev/zero | tail -c 400000000 > /dev/null; "+after)
		Must(t, cmp.Or(Equal(r.Code, 137), Contains(r.Stderr, "out of memory", "64 MiB")))
	}
}

func TestAMatchOutlastsACommandThatRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WitnessFleet(t, "arena", 1))
	claim := a.Claim("arena", api.ClaimRequest{})
	game := a.WitnessOf(claim.ID, claim.Ports)
	Must(t, Equal(a.Muster("exec", claim.ID, "--", "cat", "/proc/self/oom_score_adj"), "1000\n"))
	Must(t, Equal(a.Try("exec", claim.ID, "--", "tail", "/dev/zero").Code, 137))
	Eventually(t, "the keeper to notice", func() error {
		return Contains(ReadText(filepath.Join(a.DataDir, "work", "keeper.log")), "runs on", claim.ID)
	})
	game.Undisturbed("Allocated", "a kill beside it")

	a.Muster("release", claim.ClaimID)
	game.AwaitOutput("signal: terminated")
	ended := a.AwaitContainer(claim.ID, "ended", func(c api.Container) bool { return c.Process.Exit != nil })
	Must(t, Equal(*ended.Process.Exit, api.Exit{}))
}

func TestWhyNamesMemory(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	// With -timeout, an apply that took longer would fail without the cause.
	Must(t, Contains(a.Refuses("apply", "-timeout=1m", WriteWorkload(t, `job "hog" {
		memory  = "64MiB"
		command = ["sh", "-c", "head -c 400000000 /dev/zero | tail -c 400000000 > /dev/null"]
	}`)), "out of memory"))
	Must(t, Contains(a.Muster("why", "hog"), "out of memory", "64 MiB"))
}

func TestTheProcessCountIsLimited(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Refuses("apply", WriteWorkload(t, `job "forks" {
		processes = 16
		command   = ["sh", "-c", "for i in $$(seq 32); do sleep 600 & done"]
	}`))
	Must(t, Contains(strings.ToLower(a.Try("logs", "forks").Stderr), "fork"))
}

func TestAContainersEndTakesItsDaemonsAndItsCgroup(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	r := shell(a, "setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done; cat pid")
	pid, err := strconv.Atoi(strings.TrimSpace(r.Stdout))
	if Must(t, err); ProcessRuns(pid) {
		t.Errorf("daemon %d has outlived its container", pid)
	}
	containers, err := a.Containers("")
	Must(t, cmp.Or(err, Equal(cgroupsOf(containers[0].ID), nil)))
}

// cgroupsOf lists the cgroups whose names contain a text.
func cgroupsOf(text string) (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), text) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func TestCPULimitThrottles(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, "fleet \"busy\" {\n cpu_limit = 0.1\n command = [\"sh\", \"-c\", \"while :; do :; done\"]\n}"))
	groups := cgroupsOf(a.AwaitReady("busy", 1)[0].ID)
	Eventually(t, "the kernel to throttle it", func() error {
		return Equal(slices.ContainsFunc(groups, func(group string) bool {
			return regexp.MustCompile(`nr_throttled [1-9]`).MatchString(ReadText(group + "/cpu.stat"))
		}), true)
	})
	client := a.API()
	Eventually(t, "its use to show", func() error {
		usages, err := client.Usage(t.Context(), "busy")
		return cmp.Or(err, Equal(len(usages) == 1 && usages[0].Used.MilliCPU > 0 && usages[0].Used.MemoryBytes > 0 && usages[0].Processes == 1, true))
	})
}

func TestAnAgentThatIsNotRootSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	a := NewServers(t, 1, WithPrefix("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"))[0]
	Must(t, cmp.Or(os.Mkdir(a.DataDir, 0o700), os.Chown(a.DataDir, 65534, 65534)))
	LeaderOf(t, a.Start())
	a.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	a.Muster("apply", "-detach", WriteWorkload(t, `job "image" { image = "file:///app.tar" }`))
	Eventually(t, "the reason", func() error { return Contains(a.Muster("status", "image"), "unable to run images") })
	Must(t, Contains(a.Muster("usage", "idle"), "no limit on cpu, memory, pids"))

	a.Kill()
	key := filepath.Join(a.DataDir, "server.key")
	Must(t, cmp.Or(os.WriteFile(key, []byte(ReadText(Keygen(t).Path("server.key"))), 0o600), os.Chown(key, 65534, 65534)))
	a.DataDir, a.Flags = filepath.Join(a.DataDir, "keyed"), append(a.Flags, "-key-file", key)
	Must(t, Contains(a.Start().Log(), "work=false"))
}

func TestShortContainersLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	descriptors := func(pid int) int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		Must(t, err)
		// The cgroups library opens its root once for good, whenever a container is first measured.
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool {
			target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, e.Name()))
			return target == "/sys/fs/cgroup"
		}) {
			return len(entries) - 1
		}
		return len(entries)
	}
	keeperPID, err := strconv.Atoi(strings.TrimSpace(shell(a, "echo $PPID").Stdout))
	Must(t, err)
	mounts := func() string {
		return ReadText(fmt.Sprintf("/proc/%d/mountinfo", a.PID)) + ReadText(fmt.Sprintf("/proc/%d/mountinfo", keeperPID))
	}
	// Those that serve this test's connections come and go.
	goroutines := func() (n int) {
		for stack := range strings.SplitSeq(a.Get("/debug/pprof/goroutine?debug=2").Body, "\n\n") {
			if strings.Contains(stack, "muster-cluster/muster/") && !strings.Contains(stack, "net/http") {
				n++
			}
		}
		return n
	}
	before, goroutinesBefore := descriptors(a.PID)+descriptors(keeperPID), goroutines()
	Must(t, Equal(goroutinesBefore > 0, true))
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"many\" {\n count = 1000\n command = [\"sh\", \"-c\", \"setsid sleep 600 &\"]\n}"))
	client := a.API()
	for _, done := range []int{250, 500, 750, 1000} { // each quarter has the harness's WaitLimit
		Eventually(t, fmt.Sprint(done, " containers to succeed"), func() error {
			app, _, err := client.Application(t.Context(), "many", api.Query{})
			return cmp.Or(err, Equal(err == nil && app.Succeeded >= done, true))
		})
	}
	client.Close()
	a.Muster("delete", "many")
	noMoreDescriptors := func() error {
		if now := descriptors(a.PID) + descriptors(keeperPID); now > before {
			listed := Invocation{Binary: "ls"}.Run(t, "-l", fmt.Sprintf("/proc/%d/fd", a.PID), fmt.Sprintf("/proc/%d/fd", keeperPID))
			return fmt.Errorf("%d descriptors have become %d:\n%s", before, now, listed.Stdout)
		}
		return nil
	}
	Eventually(t, "all to be as it was", func() error {
		files, _ := filepath.Glob(a.DataDir + "/work/containers/many-*")
		return cmp.Or(Equal(files, nil), Equal(ProcessesIn(a.DataDir), []int{keeperPID}), Equal(cgroupsOf("many-"), nil),
			noMoreDescriptors(), Equal(max(goroutines(), goroutinesBefore), goroutinesBefore),
			Equal(strings.Contains(mounts(), "many-"), false))
	})
}

func TestANodeWithABadDiskTakesNoWorkUntilItRecovers(t *testing.T) {
	t.Parallel()
	a := NewServers(t, 1, WithFlags("-min-free-disk", "8MiB"))[0]
	disk := filepath.Join(a.DataDir, "work")
	Must(t, os.MkdirAll(disk, 0o711))
	// The mount is in the agent's own namespace, so it ends with the test.
	a.Exec.Prefix = []string{"unshare", "-m", "sh", "-c", `mount -t tmpfs -o size=16m disk "$0" && exec "$@"`, disk}
	LeaderOf(t, a.Start())
	disk = fmt.Sprintf("/proc/%d/root%s", a.PID, disk)
	for reason, spoil := range map[string]func(path string) error{
		"full disk":    func(path string) error { return os.WriteFile(path+".filler", make([]byte, 12<<20), 0o600) },
		"failing disk": func(path string) error { return syscall.Mkdir(path, 0o700) },
	} {
		Eventually(t, "the disk to go bad", func() error { return spoil(disk + "/probe") })
		Eventually(t, "the node to say so", func() error { return Contains(a.Get("/v1/workers").Body, reason) })
		name := strings.Fields(reason)[0]
		apply := a.Background("apply", WriteWorkload(t, `job %q { command = ["true"] }`, name))
		Eventually(t, "the reason", func() error { return Contains(apply.Output()+apply.Log(), "with a "+reason) })
		Must(t, cmp.Or(os.RemoveAll(disk+"/probe"), os.RemoveAll(disk+"/probe.filler")))
		Must(t, Equal(apply.Wait().Code, 0))
	}
}
