//go:build root

package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func onSmallDisk(a *Agent) {
	a.DataDir = filepath.Join(MountFor(a.T, "-t", "tmpfs", "-o", "size=32m", "tmpfs"), "data")
}

func onOwnImage(a *Agent) {
	t := a.T
	image := WriteFile(t, "ext4.img", "")
	Must(t, os.Truncate(image, 128<<20))
	Invocation{Binary: "mkfs.ext4"}.OK(t, "-q", image)
	a.DataDir = filepath.Join(MountFor(t, "-o", "loop", image), "data")
}

// useUpDisk leaves no room on the disk of an agent that is onSmallDisk, not even what Raft has reserved.
func useUpDisk(t *testing.T, a *Agent) (makeRoom func()) {
	t.Helper()
	a.Pause()
	defer a.Resume()
	log, err := os.OpenFile(filepath.Join(a.DataDir, "raft/raft.db"), os.O_WRONLY, 0)
	Must(t, err)
	defer log.Close()
	written := int64(len(strings.TrimRight(ReadText(log.Name()), "\x00")))
	Must(t, unix.Fallocate(int(log.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, written, 1<<30))
	Must(t, os.RemoveAll(filepath.Join(a.DataDir, "raft/snapshots/spare.draft")))
	path := filepath.Join(filepath.Dir(a.DataDir), "filler")
	if err := os.WriteFile(path, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { Must(t, os.Remove(path)) }
}

// freezeDisk blocks every write to the disk of an agent that is onOwnImage. The shell
// thaws it when its input closes, so that happens even if this process is killed.
func freezeDisk(t *testing.T, a *Agent) (thaw func()) {
	t.Helper()
	shell := exec.Command("sh", "-c", `fsfreeze --freeze "$0" && { echo; read -r _; fsfreeze --unfreeze "$0"; }`, filepath.Dir(a.DataDir))
	shell.SysProcAttr = OwnProcessGroup()
	input, err := shell.StdinPipe()
	Must(t, err)
	output, err := shell.StdoutPipe()
	Must(t, cmp.Or(err, shell.Start()))
	thaw = sync.OnceFunc(func() { Must(t, cmp.Or(input.Close(), shell.Wait())) })
	t.Cleanup(thaw)
	_, err = output.Read(make([]byte, 1))
	Must(t, err)
	return thaw
}

func TestLeaderWithAStalledDiskStepsDown(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, onOwnImage)
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 4, servers)
	acknowledged.awaitMore(t, 50)

	stalled := LeaderOf(t, servers...)
	thaw := freezeDisk(t, stalled)
	stalled.AwaitLog("has stalled")
	heir := LeaderOf(t, Except(servers, stalled)...)
	Must(t, heir.Put("/v1/kv/colour", "new").Err)
	// Its agent passes calls on to the new leader, and answers none from its own past.
	Must(t, cmp.Or(stalled.HoldsKey("colour", "new"), stalled.Put("/v1/kv/colour", "newer").Err))
	acknowledged.awaitMore(t, 50)

	thaw()
	stop()
	acknowledged.auditAll(t, servers)
}

func TestFullDisksLoseNoWrite(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, onSmallDisk, WithFlags("-raft-snapshot-threshold=50", "-raft-snapshot-interval=50ms"))
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 6, servers)
	acknowledged.awaitMore(t, 100)

	first := LeaderOf(t, servers...)
	rooms := []func(){useUpDisk(t, first)}
	first.AwaitLog("is full")
	second := LeaderOf(t, Except(servers, first)...)
	acknowledged.awaitMore(t, 100)

	// With a second there is no quorum. The first starts again, and is sent a snapshot for which it has no room.
	rooms = append(rooms, useUpDisk(t, second))
	second.AwaitLog("is full")
	first.Restart()
	for _, makeRoom := range rooms {
		makeRoom()
	}
	acknowledged.awaitMore(t, 100)
	stop()
	acknowledged.auditAll(t, servers)

	for _, server := range servers {
		Must(t, Equal(server.Exited(), false))
		server.Kill()
	}
	StartAll(servers...)
	acknowledged.auditAll(t, servers)
}

func TestOnlyServerWithAFullDiskSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1, WithoutWork, onSmallDisk)[0]
	Must(t, server.Put("/v1/kv/colour", "red").Err)
	makeRoom := useUpDisk(t, server)
	r := server.Put("/v1/kv/large", strings.Repeat("x", 400<<10))
	Must(t, cmp.Or(Equal(r.Status, http.StatusInternalServerError), Contains(r.Body, "disk of the only server is full")))
	Must(t, server.HoldsKey("colour", "red", "stale"))
	Must(t, Contains(server.Get("/v1/agent/metrics?format=prometheus").Body, "muster_raft_disk_writable 0"))

	// It can stop and start with no room at all.
	Must(t, Equal(server.Terminate().Code, 0))
	server.Start()

	makeRoom()
	Eventually(t, "a write", func() error { return server.Put("/v1/kv/shape", "round").Err })
	Must(t, cmp.Or(server.HoldsKey("colour", "red"), server.HoldsKey("shape", "round")))
}

func TestNodeThatIsCutOffIsReplacedAndItsSurplusRemoved(t *testing.T) {
	t.Parallel()
	network := NewLAN(t)
	boot := func(h *Host, options ...Option) *Agent {
		on := func(a *Agent) { a.Address, a.ClientAddress = h.Address, "127.0.0.1" }
		return NewAgent(t, append(options, on, WithPrefix(h.Prefix()...), WithFlags("-insecure", "-work"))...).Start()
	}
	near, far := network.AddHost("10.77.0.1"), network.AddHost("10.77.0.2")
	server := boot(near, WithFlags("-server", "-bootstrap-expect=1"))
	client := boot(far, Joining(server))
	await := func(what string, want map[string][]api.Phase) (containers []api.Container) {
		t.Helper()
		Eventually(t, what, func() error {
			var status struct{ Containers []api.Container }
			err, got := json.Unmarshal([]byte(server.Muster("status", "-json", "web")), &status), map[string][]api.Phase{}
			for _, c := range status.Containers {
				got[c.Node] = append(got[c.Node], c.Phase)
			}
			containers = status.Containers
			return cmp.Or(err, Equal(got, want))
		})
		return containers
	}
	// A static port takes one container to each node, and so waits for both.
	server.Muster("apply", WriteWorkload(t, `fleet "pin" {
  count   = 2
  command = %s
  port "only" { static = 8080 }
}`, IdleStandIn.HCL()))
	server.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 2", `spread = "node"`, `lost_after = "1s"`))
	const running = api.PhaseRunning
	before := await("one on each", map[string][]api.Phase{server.Name: {running}, client.Name: {running}})

	network.IP("link set %s down", far.Port)
	await("a replacement", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseUnknown}})
	cutOff := before[slices.IndexFunc(before, func(c api.Container) bool { return c.Node == client.Name })]
	Must(t, far.Inside(func() error { return dialContainer(cutOff) }))
	// No port is granted twice, neither while the node is away nor when it returns.
	server.Muster("scale", "pin", "3")
	Eventually(t, "the reason", func() error { return Contains(server.Muster("why", "pin"), "1 node silent") })

	network.IP("link set %s up", far.Port)
	await("the surplus to go", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseStopped}})
	Eventually(t, "the reason", func() error { return Contains(server.Muster("why", "pin"), "2 nodes with the static port taken") })

	// Only a person's word makes a container lost.
	network.IP("link set %s down", far.Port)
	Eventually(t, "silence", func() error { return Contains(server.Muster("status", "pin"), "its node is silent") })
	server.Muster("drain", "-deadline", "0s", client.Name)
	Must(t, Contains(server.Muster("status", "pin"), " lost "))
}

func dialContainer(c api.Container) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(c.Address, strconv.Itoa(c.Ports["http"])))
	if err == nil {
		conn.Close()
	}
	return err
}
