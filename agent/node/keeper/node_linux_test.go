package keeper_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestMain(m *testing.M) {
	keepertest.Intercept()
	m.Run()
}

// node plays the agent.
type node struct {
	*testing.T
	dir     string
	store   keeper.Store
	client  *keeper.Client
	records map[string]keeper.Record
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{T: t, dir: keepertest.Dir(t)}
	var err error
	n.store, err = keeper.OpenStore(n.dir)
	n.must(err)
	t.Cleanup(func() {
		if n.client != nil {
			n.detach()
		}
	})
	return n
}

func (n *node) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *node) attach() *node { return n.attachAs(false) }

func (n *node) attachAs(ephemeral bool) *node {
	n.Helper()
	client, records, err := keeper.Attach(n.Context(), n.store, ephemeral)
	n.must(err)
	n.client, n.records = client, map[string]keeper.Record{}
	for _, record := range records {
		n.records[record.Identity.ID] = record
	}
	return n
}

func (n *node) detach() {
	n.Helper()
	client := n.client
	n.client = nil
	n.must(client.Close())
}

func (n *node) killKeeper() {
	keepertest.Kill(n, keepertest.PID(n.dir))
	n.detach()
}

func (n *node) launch(id string, argv ...string) {
	delete(n.records, id)
	n.client.Start(&keeper.Launch{Spec: sandbox.Spec{Identity: structs.Identity{ID: id}, Argv: argv, Env: []string{"PATH=" + os.Getenv("PATH")}}})
}

// script starts a shell, and returns its pid once it has printed a line.
func (n *node) script(id, script string) int {
	n.Helper()
	n.launch(id, "sh", "-c", script)
	pid := n.await(id, func(r keeper.Record) bool { return r.Process.PID != 0 }).Process.PID
	keepertest.Await(n, id+" to print a line", func() bool { return strings.Contains(n.stdout(id), "\n") })
	return pid
}

func (n *node) await(id string, holds func(keeper.Record) bool) keeper.Record {
	n.Helper()
	for giveUp := time.After(keepertest.Timeout); !holds(n.records[id]); {
		select {
		case update, open := <-n.client.Updates():
			if !open {
				n.Fatal("the keeper hung up")
			}
			for _, record := range update.Records {
				n.records[record.Identity.ID] = record
			}
		case <-giveUp:
			n.Fatalf("gave up waiting for %s, which is %+v", id, n.records[id])
		}
	}
	return n.records[id]
}

func (n *node) wantExit(id string, code int, message string) {
	n.Helper()
	exit := n.await(id, func(r keeper.Record) bool { return r.Ended() }).Process.Exit
	if exit.Code != code || !strings.Contains(exit.Message, message) {
		n.Errorf("%s ended with %+v, want code %d and %q", id, *exit, code, message)
	}
}

func (n *node) stdout(id string) string {
	n.Helper()
	chunk, err := n.store.Output(&wire.LogQuery{Container: id})
	n.must(err)
	return string(chunk.Stdout)
}

// printedPID returns the number that a container has printed.
func (n *node) printedPID(id string) int {
	n.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(n.stdout(id)))
	n.must(err)
	return pid
}

// untilReleased is a script's wait for release.
const untilReleased = "until [ -e released ]; do sleep 0.01; done"

func (n *node) release(id string) {
	n.must(os.WriteFile(filepath.Join(n.store.Sandbox(id).Home(), "released"), nil, 0o600))
}

func (n *node) awaitGone(what string, pid int) {
	n.Helper()
	keepertest.Await(n, what+" to end", func() bool { return !keepertest.Running(pid) })
}
