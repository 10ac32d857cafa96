//go:build root

package e2e

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// mountFor mounts a file system for the length of a test, and returns where.
func mountFor(t testing.TB, args ...string) string {
	t.Helper()
	dir := openDir(t, sandbox(t), "disk")
	invocation{Binary: "mount"}.ok(t, append(args, dir)...)
	t.Cleanup(func() {
		killProcessesIn(dir) // once it is detached, they cannot be found by their paths
		must(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	return dir
}

func onSmallDisk(a *agent) {
	a.DataDir = filepath.Join(mountFor(a.t, "-t", "tmpfs", "-o", "size=32m", "tmpfs"), "data")
}

func onOwnImage(a *agent) {
	t := a.t
	image := writeFile(t, "ext4.img", "")
	must(t, os.Truncate(image, 128<<20))
	invocation{Binary: "mkfs.ext4"}.ok(t, "-q", image)
	a.DataDir = filepath.Join(mountFor(t, "-o", "loop", image), "data")
}

// useUpDisk leaves no room on the disk of an agent that is onSmallDisk, not even what Raft has reserved.
func useUpDisk(t *testing.T, a *agent) (makeRoom func()) {
	t.Helper()
	a.pause()
	defer a.resume()
	log, err := os.OpenFile(filepath.Join(a.DataDir, "raft/raft.db"), os.O_WRONLY, 0)
	must(t, err)
	defer log.Close()
	written := int64(len(strings.TrimRight(readText(log.Name()), "\x00")))
	must(t, unix.Fallocate(int(log.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, written, 1<<30))
	must(t, os.RemoveAll(filepath.Join(a.DataDir, "raft/snapshots/spare.draft")))
	path := filepath.Join(filepath.Dir(a.DataDir), "filler")
	if err := os.WriteFile(path, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { must(t, os.Remove(path)) }
}

// freezeDisk blocks every write to the disk of an agent that is onOwnImage. The shell
// thaws it when its input closes, so that happens even if this process is killed.
func freezeDisk(t *testing.T, a *agent) (thaw func()) {
	t.Helper()
	shell := exec.Command("sh", "-c", `fsfreeze --freeze "$0" && { echo; read -r _; fsfreeze --unfreeze "$0"; }`, filepath.Dir(a.DataDir))
	shell.SysProcAttr = ownProcessGroup()
	input, err := shell.StdinPipe()
	must(t, err)
	output, err := shell.StdoutPipe()
	must(t, cmp.Or(err, shell.Start()))
	thaw = sync.OnceFunc(func() { must(t, cmp.Or(input.Close(), shell.Wait())) })
	t.Cleanup(thaw)
	_, err = output.Read(make([]byte, 1))
	must(t, err)
	return thaw
}

func awaitLog(t *testing.T, a *agent, text string) {
	t.Helper()
	eventually(t, a.Name+" to log", func() error { return contains(a.log(), text) })
}

func TestLeaderWithAStalledDiskStepsDown(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork, onOwnImage)
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 4, servers)
	acknowledged.awaitMore(t, 50)

	stalled := leaderOf(t, servers...)
	thaw := freezeDisk(t, stalled)
	awaitLog(t, stalled, "has stalled")
	heir := leaderOf(t, except(servers, stalled)...)
	must(t, heir.put("/v1/kv/colour", "new").Err)
	// Its agent passes calls on to the new leader, and answers none from its own past.
	must(t, cmp.Or(stalled.holdsKey("colour", "new"), stalled.put("/v1/kv/colour", "newer").Err))
	acknowledged.awaitMore(t, 50)

	thaw()
	stop()
	acknowledged.auditAll(t, servers)
}

func TestFullDisksLoseNoWrite(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork, onSmallDisk, withFlags("-raft-snapshot-threshold=50", "-raft-snapshot-interval=50ms"))
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 6, servers)
	acknowledged.awaitMore(t, 100)

	first := leaderOf(t, servers...)
	rooms := []func(){useUpDisk(t, first)}
	awaitLog(t, first, "is full")
	second := leaderOf(t, except(servers, first)...)
	acknowledged.awaitMore(t, 100)

	// With a second there is no quorum. The first starts again, and is sent a snapshot for which it has no room.
	rooms = append(rooms, useUpDisk(t, second))
	awaitLog(t, second, "is full")
	first.restart()
	for _, makeRoom := range rooms {
		makeRoom()
	}
	acknowledged.awaitMore(t, 100)
	stop()
	acknowledged.auditAll(t, servers)

	for _, server := range servers {
		must(t, equal(server.exited(), false))
		server.kill()
	}
	startAll(servers...)
	acknowledged.auditAll(t, servers)
}

func TestOnlyServerWithAFullDiskSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	server := startServers(t, 1, withoutWork, onSmallDisk)[0]
	must(t, server.put("/v1/kv/colour", "red").Err)
	makeRoom := useUpDisk(t, server)
	r := server.put("/v1/kv/large", strings.Repeat("x", 400<<10))
	must(t, cmp.Or(equal(r.Status, http.StatusInternalServerError), contains(r.Body, "disk of the only server is full")))
	must(t, server.holdsKey("colour", "red", "stale"))
	must(t, contains(server.get("/v1/agent/metrics?format=prometheus").Body, "muster_raft_disk_writable 0"))

	// It can stop and start with no room at all.
	must(t, equal(server.terminate().Code, 0))
	server.start()

	makeRoom()
	eventually(t, "a write", func() error { return server.put("/v1/kv/shape", "round").Err })
	must(t, cmp.Or(server.holdsKey("colour", "red"), server.holdsKey("shape", "round")))
}
