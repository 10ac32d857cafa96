//go:build root

package chaos

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// instant is a reading of the machine's monotonic clock, which the test and the containers share.
type instant int64

// never is when an operation returns if its outcome is unknown, since it may take effect at any time.
const never instant = math.MaxInt64

func monotonic() instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has it
	return instant(now.Nano())
}

func (i instant) String() string { return fmt.Sprintf("%.3fs", time.Duration(i).Seconds()) }

type verb string

const (
	verbGet verb = "get"
	// verbGlance is a default or a stale read, which may be old.
	verbGlance  verb = "glance"
	verbPut     verb = "put"
	verbCAS     verb = "cas"
	verbAcquire verb = "acquire"
	verbUnlock  verb = "unlock"
	verbDestroy verb = "destroy"
	verbClaim   verb = "claim"
	verbRelease verb = "release"
	verbSave    verb = "save"
	verbRestore verb = "restore"
)

// operation is one call and its outcome, as its caller saw them.
type operation struct {
	// Object is a kind and a name, such as "kv/a". A save and a restore have none, since they are about all.
	Object string `json:",omitempty"`
	Verb   verb
	// Value was written or read. For a lock it is a session, and for a claim its ID.
	Value string `json:",omitempty"`
	// Given is the value whose index a check-and-set named, or a claim's key.
	Given string `json:",omitempty"`
	// Index is the ModifyIndex that was read.
	Index        uint64 `json:",omitempty"`
	Refused      bool   `json:",omitempty"`
	Via          string
	Call, Return instant
}

func (op operation) known() bool { return op.Return != never }

func (op operation) kind() string {
	kind, _, _ := strings.Cut(op.Object, "/")
	return kind
}

// sighting is a consistent read of the containers that pass in the catalog.
type sighting struct {
	Call, Return instant
	Passing      []string
}

// history is all that the cluster's callers saw.
type history struct {
	mu         sync.Mutex
	operations []operation
	sightings  []sighting
}

func (h *history) add(op operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
}

func (h *history) sight(s sighting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sightings = append(h.sightings, s)
}

func (h *history) soFar() ([]operation, []sighting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.operations), slices.Clone(h.sightings)
}

// write makes a request that is answered with true, false or nothing, and records it unless it is certain to have done nothing.
func (h *history) write(ctx context.Context, via *machine, op operation, method, path, body string) Reply {
	op.Via, op.Call, op.Return = via.Name, monotonic(), never
	r := via.ask(ctx, method, path, body)
	if r.Err == nil {
		op.Return, op.Refused = monotonic(), strings.TrimSpace(r.Body) == "false"
	}
	if !unsent(r) && !lacksSession(r) {
		h.add(op)
	}
	return r
}

func lacksSession(r Reply) bool { return strings.Contains(r.Body, "invalid session") }
