//go:build root

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
)

// What a recorder does.
const (
	// roleWeb passes its check a while after it starts.
	roleWeb = "web"
	// roleArena is held by whoever claims it, roleLobby by a deletable gate, and roleHost by a claim of its own.
	roleArena = "arena"
	roleLobby = "lobby"
	roleHost  = "host"
	// roleSteady is like roleWeb, but nobody rolls or scales it. roleLedger is the one writer of a directory.
	roleSteady = "steady"
	roleLedger = "ledger"
	// roleVault appends to a file on its volume for as long as it runs.
	roleVault = "vault"
	// roleGlutton is a game that passes its limit on disk, and rewrites a large annotation without pause.
	roleGlutton = "glutton"
	// roleFlaky is like roleWeb, but later fails its check for good.
	roleFlaky = "flaky"
	// roleTask ends by itself.
	roleTask = "task"
)

// What a recorder writes down. It does so before it becomes ready or lets go, and after it is held,
// so a slow machine can hide a violation and never make one up.
const (
	eventStart     = "start"
	eventPortTaken = "port-taken"
	eventReady     = "ready"
	eventUnready   = "unready"
	eventHeld      = "held"
	// eventSpared is a held game's finding that the cluster wants it gone.
	eventSpared    = "spared"
	eventOverdrawn = "overdrawn"
	eventLetGo     = "let-go"
	// eventFound and eventStored have the size of the file on a volume, before the first write and after the last.
	eventFound  = "found"
	eventStored = "stored"
	eventDone   = "done"
	eventSignal = "signal"
	eventExit   = "exit"
)

// closingFile, among the journals, tells games to let go.
const closingFile = "closing"

type event struct {
	At   instant
	What string
	// Key is that of the claim for which a match is played.
	Key  string `json:",omitempty"`
	Size int64  `json:",omitempty"`
	// The rest is set at the start.
	ID, Role, Node, Port, Index string `json:",omitempty"`
}

// recorder is a container that keeps a journal where muster has no say, and no fault reaches.
type recorder struct {
	dir     string
	journal *os.File
	ready   atomic.Bool
}

var recorderStandIn = DeclareStandIn("recorder", func(args []string) (err error) {
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	role, r, id, port := args[0], &recorder{dir: args[1]}, os.Getenv("MUSTER_CONTAINER_ID"), os.Getenv("MUSTER_PORT_HTTP")
	name := filepath.Join(r.dir, fmt.Sprintf("%s-%d.journal", id, os.Getpid()))
	if r.journal, err = os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err != nil {
		return err
	}
	r.write(event{What: eventStart, ID: id, Role: role, Node: os.Getenv("MUSTER_NODE"), Port: port, Index: os.Getenv("MUSTER_INDEX")})
	defer r.write(event{What: eventExit})
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("MUSTER_ADDRESS"), port))
	if err != nil {
		r.write(event{What: eventPortTaken})
		return err
	}
	go func() { _ = http.Serve(listener, r) }() // until the process ends
	if role == roleVault {
		defer r.keepAppending("data/file")()
	}
	go r.act(role, done)
	select {
	case <-done:
		r.write(event{What: eventDone})
	case <-signals:
		r.write(event{What: eventSignal})
		time.Sleep(300 * time.Millisecond) // room that is freed at the signal is then seen to be granted twice
	}
	return nil
})

func (r *recorder) write(e event) {
	e.At = monotonic()
	if err := json.NewEncoder(r.journal).Encode(e); err != nil {
		panic(err)
	}
}

func (r *recorder) act(role string, done chan<- struct{}) {
	if role == roleTask {
		r.pass(3 * time.Second)
		close(done)
		return
	}
	r.pass(400 * time.Millisecond)
	r.write(event{What: eventReady})
	if r.ready.Store(true); role == roleFlaky {
		r.pass(4 * time.Second)
		r.ready.Store(false)
		r.write(event{What: eventUnready})
		return
	} else if role == roleWeb || role == roleSteady || role == roleLedger || role == roleVault {
		return
	}
	CallSDK("AGONES", "POST", "/ready", "{}")
	switch role {
	case roleLobby:
		r.holdIf("Ready")
		CallSDK("CARRIER", "PUT", "/condition", `{"key": "retired", "value": "True"}`)
	case roleGlutton:
		for os.WriteFile("hoard", make([]byte, 2<<20), 0o644) != nil { // its node's disk is full for a while
			time.Sleep(100 * time.Millisecond)
		}
		r.write(event{What: eventOverdrawn})
		for ; ; time.Sleep(20 * time.Millisecond) {
			CallSDK("AGONES", "PUT", "/metadata/annotation", fmt.Sprintf(`{"key": "board", "value": "%s%d"}`, strings.Repeat("x", 60<<10), monotonic()))
		}
	case roleHost:
		r.pass(2 * time.Second)
		CallSDK("AGONES", "POST", "/allocate", "{}")
		r.holdIf("Allocated")
		CallSDK("AGONES", "POST", "/shutdown", "{}")
	}
}

// keepAppending passes over writes that fail, as they do on a full disk.
func (r *recorder) keepAppending(path string) (stop func()) {
	stored := int64(len(ReadText(path)))
	r.write(event{What: eventFound, Size: stored})
	ctx, cancel := context.WithCancel(context.Background())
	var appending sync.WaitGroup
	appending.Go(func() {
		for rpc.Sleep(ctx, 20*time.Millisecond) {
			if file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
				n, _ := file.WriteString("x")
				stored += int64(n)
				file.Close()
			}
		}
	})
	return func() {
		cancel()
		appending.Wait()
		r.write(event{What: eventStored, Size: stored})
	}
}

// holdIf asks for the state first, since a stop may have come before the call that was to hold the game.
func (r *recorder) holdIf(state string) {
	var game struct{ Status struct{ State string } }
	if CallSDK("AGONES", "GET", "/gameserver", "").Decode(&game) == nil && game.Status.State == state {
		r.write(event{What: eventHeld})
		r.pass(8 * time.Second)
		r.letGo("")
	}
}

func (r *recorder) letGo(key string) {
	if strings.Contains(CallSDK("AGONES", "GET", "/gameserver", "").Body, "muster/draining") {
		r.write(event{What: eventSpared})
	}
	r.write(event{What: eventLetGo, Key: key})
}

// pass lets about so much time go by, or less if the run is closing.
func (r *recorder) pass(about time.Duration) {
	for until := time.Now().Add(about/2 + rand.N(about)); time.Now().Before(until); time.Sleep(200 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(r.dir, closingFile)); err == nil {
			return
		}
	}
}

// ServeHTTP answers the check, and hears from players when their match begins and ends.
func (r *recorder) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch what, key := req.URL.Path[1:], req.FormValue("key"); {
	case what == eventHeld:
		r.write(event{What: eventHeld, Key: key})
	case what == eventLetGo:
		r.letGo(key)
	case !r.ready.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
