package harness

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// logTail is how many lines of each log a failed test shows.
const logTail = 60

var sandboxes = struct {
	sync.Mutex
	dirs map[testing.TB]string
}{dirs: map[testing.TB]string{}}

// Sandbox returns the test's directory, which any user may read. When the test ends, so
// does every process that works or writes in it, and its *.log files are checked for crashes.
func Sandbox(t testing.TB) string {
	t.Helper()
	sandboxes.Lock()
	defer sandboxes.Unlock()
	if dir, ok := sandboxes.dirs[t]; ok {
		return dir
	}
	Must(t, dependOnSources())
	dir := OpenDir(t, RunDir, "test")
	sandboxes.dirs[t] = dir
	t.Cleanup(func() {
		if left := KillProcessesIn(dir); len(left) > 0 {
			t.Errorf("processes %v outlived SIGKILL", left)
		}
		removeCgroupsIn(dir)
		reviewLogs(t, dir)
		_ = os.RemoveAll(dir) // the janitor tries again
		sandboxes.Lock()
		defer sandboxes.Unlock()
		delete(sandboxes.dirs, t) // a benchmark is run several times
	})
	return dir
}

// OpenDir makes a directory that, unlike t.TempDir, any user may read.
func OpenDir(t testing.TB, parent, prefix string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, prefix+"-")
	Must(t, err)
	Must(t, os.Chmod(dir, 0o755))
	return dir
}

// WriteFile makes a file of that name in a new directory, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(OpenDir(t, Sandbox(t), "file"), name)
	Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// WriteWorkload formats a workload file, and returns its path.
func WriteWorkload(t testing.TB, format string, args ...any) string {
	t.Helper()
	return WriteFile(t, "workload.hcl", fmt.Sprintf(format, args...))
}

// LoopbackAddress returns an address that no other test, in any process, is likely to have.
func LoopbackAddress() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// ProcessesIn finds the processes whose working directory or output is under dir.
// That takes in keepers and containers, which outlive the agents that started them.
func ProcessesIn(dir string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && pid != os.Getpid() && slices.ContainsFunc([]string{"cwd", "fd/1", "fd/2"}, func(link string) bool {
			target, _ := os.Readlink(filepath.Join("/proc", entry.Name(), link))
			return strings.HasPrefix(target+"/", dir+"/")
		}) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// KillProcessesIn returns the processes that would not die.
func KillProcessesIn(dir string) []int {
	for giveUp := time.Now().Add(WaitLimit); ; time.Sleep(5 * time.Millisecond) {
		pids := ProcessesIn(dir)
		if len(pids) == 0 || time.Now().After(giveUp) {
			return pids
		}
		for _, pid := range pids {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Kill() // it may have ended already
				_ = process.Release()
			}
		}
	}
}

// ProcessRuns reports whether the process exists and has not ended.
func ProcessRuns(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "State:\tZ")
}

func reviewLogs(t testing.TB, dir string) {
	var tails []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != ".log" {
			return nil
		}
		name, log := strings.TrimPrefix(path, dir+"/"), ReadText(path)
		for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: ", "http: panic serving"} {
			if at := strings.Index(log, sign); at >= 0 {
				t.Errorf("%s has a crash or a race:\n%.8000s", name, log[at:])
			}
		}
		if lines := strings.SplitAfter(log, "\n"); log != "" {
			tails = append(tails, name+":\n"+strings.Join(lines[max(0, len(lines)-logTail):], ""))
		}
		return nil
	})
	if t.Failed() {
		t.Log("the logs end thus\n" + strings.Join(tails, "\n"))
	}
}

// ReadText returns what a file holds so far, which is nothing if it is missing.
func ReadText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
