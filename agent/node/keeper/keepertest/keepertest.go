// Package keepertest lets a test binary stand in for muster as a keeper, and looks
// at the processes that result.
package keepertest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
)

// Timeout is how long a test waits for anything before it fails.
const Timeout = 30 * time.Second

// Intercept runs a keeper and exits, if this process was started as one. Call it first in TestMain.
func Intercept() {
	if len(os.Args) < 2 || os.Args[1] != keeper.Command {
		os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1") // or each keeper lingers for a second
		return
	}
	if err := keeper.Main(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Await returns once the condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(Timeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Running reports whether the process exists and has not ended.
func Running(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return false
	}
	// A zombie's other threads may still hold its files.
	return !bytes.Contains(status, []byte("State:\tZ")) || !bytes.Contains(status, []byte("Threads:\t1\n"))
}

// PID returns a keeper of the directory, or 0 if it has none.
func PID(dir string) int {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if args := strings.Split(string(line), "\x00"); len(args) > 2 && args[1] == keeper.Command && args[2] == dir {
			pid, _ := strconv.Atoi(entry.Name())
			return pid
		}
	}
	return 0
}

// Kill sends SIGKILL to a process that the test has caused, and waits for its end.
func Kill(t testing.TB, pid int) {
	t.Helper()
	if pid <= 0 {
		t.Fatal("there is no process to kill")
	}
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill() // it may have ended already
		_ = process.Release()
	}
	Await(t, "a killed process to end", func() bool { return !Running(pid) })
}

// Dir returns a directory for a store. The end of the test ends its containers and
// its keeper, and fails if a keeper crashed or met a data race.
func Dir(t testing.TB) string {
	dir := t.TempDir() + "/" + strings.Repeat("deeper-than-a-socket-address-", 4)
	t.Cleanup(func() {
		for pid := PID(dir); pid != 0; pid = PID(dir) {
			Kill(t, pid)
		}
		log, _ := os.ReadFile(dir + "/keeper.log")
		if bytes.Contains(log, []byte("goroutine ")) {
			t.Errorf("a keeper crashed:\n%s", log)
		}
		if err := sweep(dir); err != nil {
			t.Errorf("end the containers: %v", err)
		}
	})
	return dir
}

// sweep has an ephemeral keeper adopt whatever still runs, and kill it.
func sweep(dir string) error {
	store, err := keeper.OpenStore(dir)
	if err != nil {
		return err
	}
	client, _, err := keeper.Attach(context.Background(), store, true)
	if err != nil {
		return err
	}
	return client.Close()
}
