//go:build root

package e2e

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
)

func (a *agent) shell(script string) result { return a.try("run", "--", "sh", "-c", script) }

func TestApplicationsCannotReachEachOtherOrTheAgent(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]os.FileMode{"open parent": 0o755, "closed parent": 0o700} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := openDir(t, sandbox(t), "parent")
			must(t, os.Chmod(parent, mode))
			a := startServers(t, 1, withFlags("-pass-env", "PASSED"), withEnv("PASSED=yes", "KEPT=yes"),
				func(a *agent) { a.DataDir = openDir(t, parent, "data") })[0]
			a.muster("apply", writeWorkload(t, `fleet "other" { command = ["sh", "-c", "id -u; echo > secret; exec sleep 600"] }`))
			other := a.awaitReady("other", 1)[0]
			eventually(t, "its uid", func() error { return contains(a.muster("logs", "other"), "\n") })

			own := a.shell(`id -u; echo "$PASSED,$KEPT" > "$HOME/file"; cat file > /dev/stderr`)
			uid, _ := strconv.Atoi(strings.TrimSpace(own.Stdout))
			if own.Code != 0 || uid < 70000 || own.Stdout == a.muster("logs", "other") || own.Stderr != "yes,\n" {
				t.Fatalf("want a uid of its own, a home and one variable: %s", own)
			}
			files := filepath.Join(a.DataDir, "work", "containers", other.ID)
			for _, script := range []string{
				"ls " + a.DataDir, "cat " + a.DataDir + "/node.json", "ls " + a.DataDir + "/raft", "ls " + filepath.Dir(files),
				"cat " + files + "/log-0000000000000000-0000000000000000", "echo forged > " + files + "/pipes/stdout",
				"cat " + files + "/state", "cat " + files + "/home/secret",
				fmt.Sprintf("cat /proc/%d/environ", other.Process.PID), fmt.Sprint("kill -0 ", other.Process.PID), fmt.Sprint("kill -0 ", a.PID),
			} {
				if r := a.shell(script); r.Code != 1 && r.Code != 2 {
					t.Errorf("%s should fail: %s", script, r)
				}
			}
			a.muster("stop", "other")
		})
	}
}

func TestANamedUserNeedsTheOperatorsLeave(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, withFlags("-allow-user", "nobody"))[0]
	job := "job %[1]q {\n user = %[1]q\n command = [\"id\", \"-un\"]\n}"
	a.muster("apply", writeWorkload(t, job, "nobody"))
	must(t, equal(a.muster("logs", "nobody"), "nobody\n"))
	a.muster("apply", "-detach", writeWorkload(t, job, "root"))
	eventually(t, "the reason", func() error { return contains(a.muster("status", "root"), "without -allow-user root") })
}

func TestAKillForMemorySaysSo(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	for _, after := range []string{"true", "sleep 600"} {
		r := a.try("run", "-memory", "64MiB", "--", "sh", "-c", "head -c 400000000 /dev/zero | tail -c 400000000 > /dev/null; "+after)
		must(t, cmp.Or(equal(r.Code, 137), contains(r.Stderr, "out of memory", "64 MiB")))
	}
}

func TestAMatchOutlastsACommandThatRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	a.muster("apply", witnessFleet(t, "arena", 1))
	claim := a.claim("arena", api.ClaimRequest{})
	game := a.witnessOf(claim.ID, claim.Ports)
	must(t, equal(a.muster("exec", claim.ID, "--", "cat", "/proc/self/oom_score_adj"), "1000\n"))
	must(t, equal(a.try("exec", claim.ID, "--", "tail", "/dev/zero").Code, 137))
	eventually(t, "the keeper to notice", func() error {
		return contains(readText(filepath.Join(a.DataDir, "work", "keeper.log")), "runs on", claim.ID)
	})
	game.undisturbed("Allocated", "a kill beside it")

	a.muster("release", claim.ClaimID)
	game.awaitOutput("signal: terminated")
	ended := a.awaitContainer(claim.ID, "ended", func(c api.Container) bool { return c.Process.Exit != nil })
	must(t, equal(*ended.Process.Exit, api.Exit{}))
}

func TestWhyNamesMemory(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	// With -timeout, an apply that took longer would fail without the cause.
	must(t, contains(a.refuses("apply", "-timeout=1m", writeWorkload(t, `job "hog" {
		memory  = "64MiB"
		command = ["sh", "-c", "head -c 400000000 /dev/zero | tail -c 400000000 > /dev/null"]
	}`)), "out of memory"))
	must(t, contains(a.muster("why", "hog"), "out of memory", "64 MiB"))
}

func TestTheProcessCountIsLimited(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	a.refuses("apply", writeWorkload(t, `job "forks" {
		processes = 16
		command   = ["sh", "-c", "for i in $$(seq 32); do sleep 600 & done"]
	}`))
	must(t, contains(strings.ToLower(a.try("logs", "forks").Stderr), "fork"))
}

func TestAContainersEndTakesItsDaemonsAndItsCgroup(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	r := a.shell("setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done; cat pid")
	pid, err := strconv.Atoi(strings.TrimSpace(r.Stdout))
	if must(t, err); processRuns(pid) {
		t.Errorf("daemon %d has outlived its container", pid)
	}
	containers, err := a.containers("")
	must(t, cmp.Or(err, equal(cgroupsOf(containers[0].ID), nil)))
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
	a := startDev(t)
	a.muster("apply", writeWorkload(t, "fleet \"busy\" {\n cpu_limit = 0.1\n command = [\"sh\", \"-c\", \"while :; do :; done\"]\n}"))
	groups := cgroupsOf(a.awaitReady("busy", 1)[0].ID)
	eventually(t, "the kernel to throttle it", func() error {
		return equal(slices.ContainsFunc(groups, func(group string) bool {
			return regexp.MustCompile(`nr_throttled [1-9]`).MatchString(readText(group + "/cpu.stat"))
		}), true)
	})
	client := a.api()
	eventually(t, "its use to show", func() error {
		usages, err := client.Usage(t.Context(), "busy")
		return cmp.Or(err, equal(len(usages) == 1 && usages[0].Used.MilliCPU > 0 && usages[0].Used.MemoryBytes > 0 && usages[0].Processes == 1, true))
	})
}

func TestAnAgentThatIsNotRootSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	a := newServers(t, 1, withPrefix("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"))[0]
	must(t, cmp.Or(os.Mkdir(a.DataDir, 0o700), os.Chown(a.DataDir, 65534, 65534)))
	leaderOf(t, a.start())
	a.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	a.muster("apply", "-detach", writeWorkload(t, `job "image" { image = "file:///app.tar" }`))
	eventually(t, "the reason", func() error { return contains(a.muster("status", "image"), "unable to run images") })
	must(t, contains(a.muster("usage", "idle"), "no limit on cpu, memory, pids"))

	a.kill()
	key := filepath.Join(a.DataDir, "server.key")
	must(t, cmp.Or(os.WriteFile(key, []byte(readText(keygen(t).path("server.key"))), 0o600), os.Chown(key, 65534, 65534)))
	a.DataDir, a.Flags = filepath.Join(a.DataDir, "keyed"), append(a.Flags, "-key-file", key)
	must(t, contains(a.start().log(), "work=false"))
}

func TestShortContainersLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	descriptors := func(pid int) int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		must(t, err)
		return len(entries)
	}
	keeperPID, err := strconv.Atoi(strings.TrimSpace(a.shell("echo $PPID").Stdout))
	must(t, err)
	mounts := func() string {
		return readText(fmt.Sprintf("/proc/%d/mountinfo", a.PID)) + readText(fmt.Sprintf("/proc/%d/mountinfo", keeperPID))
	}
	// Those that serve this test's connections come and go.
	goroutines := func() (n int) {
		for stack := range strings.SplitSeq(a.get("/debug/pprof/goroutine?debug=2").Body, "\n\n") {
			if strings.Contains(stack, "muster-cluster/muster/") && !strings.Contains(stack, "net/http") {
				n++
			}
		}
		return n
	}
	before, goroutinesBefore := descriptors(a.PID)+descriptors(keeperPID), goroutines()
	must(t, equal(goroutinesBefore > 0, true))
	a.muster("apply", "-detach", writeWorkload(t, "job \"many\" {\n count = 1000\n command = [\"sh\", \"-c\", \"setsid sleep 600 &\"]\n}"))
	client := a.api()
	for _, done := range []int{250, 500, 750, 1000} { // each quarter has the harness's waitLimit
		eventually(t, fmt.Sprint(done, " containers to succeed"), func() error {
			app, _, err := client.Application(t.Context(), "many", api.Query{})
			return cmp.Or(err, equal(err == nil && app.Succeeded >= done, true))
		})
	}
	client.Close()
	a.muster("delete", "many")
	eventually(t, "all to be as it was", func() error {
		files, _ := filepath.Glob(a.DataDir + "/work/containers/many-*")
		return cmp.Or(equal(files, nil), equal(processesIn(a.DataDir), []int{keeperPID}), equal(cgroupsOf("many-"), nil),
			equal(descriptors(a.PID)+descriptors(keeperPID) <= before, true), equal(max(goroutines(), goroutinesBefore), goroutinesBefore),
			equal(strings.Contains(mounts(), "many-"), false))
	})
}

func TestANodeWithABadDiskTakesNoWorkUntilItRecovers(t *testing.T) {
	t.Parallel()
	a := newServers(t, 1, withFlags("-min-free-disk", "8MiB"))[0]
	disk := filepath.Join(a.DataDir, "work")
	must(t, os.MkdirAll(disk, 0o711))
	// The mount is in the agent's own namespace, so it ends with the test.
	a.Exec.Prefix = []string{"unshare", "-m", "sh", "-c", `mount -t tmpfs -o size=16m disk "$0" && exec "$@"`, disk}
	leaderOf(t, a.start())
	disk = fmt.Sprintf("/proc/%d/root%s", a.PID, disk)
	for reason, spoil := range map[string]func(path string) error{
		"full disk":    func(path string) error { return os.WriteFile(path+".filler", make([]byte, 12<<20), 0o600) },
		"failing disk": func(path string) error { return syscall.Mkdir(path, 0o700) },
	} {
		eventually(t, "the disk to go bad", func() error { return spoil(disk + "/probe") })
		eventually(t, "the node to say so", func() error { return contains(a.get("/v1/workers").Body, reason) })
		name := strings.Fields(reason)[0]
		apply := a.background("apply", writeWorkload(t, `job %q { command = ["true"] }`, name))
		eventually(t, "the reason", func() error { return contains(apply.output()+apply.log(), "with a "+reason) })
		must(t, cmp.Or(os.RemoveAll(disk+"/probe"), os.RemoveAll(disk+"/probe.filler")))
		must(t, equal(apply.wait().Code, 0))
	}
}
