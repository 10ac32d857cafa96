package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// eagerCompaction has a server snapshot often, and keep almost none of its log.
var eagerCompaction = WithFlags("-raft-snapshot-threshold=16", "-raft-snapshot-interval=50ms", "-raft-trailing-logs=4")

// ledger lists the keys whose writes were acknowledged. Each key is its own value.
type ledger struct {
	mu   sync.Mutex
	keys []string
}

// write goes through the agents in turn, until ctx ends.
func (l *ledger) write(ctx context.Context, writer int, agents []*Agent) {
	for n := 0; ctx.Err() == nil; n++ {
		key := fmt.Sprintf("ledger/%d/%d", writer, n)
		if r := agents[n%len(agents)].Put("/v1/kv/"+key, key); r.Err == nil {
			l.mu.Lock()
			l.keys = append(l.keys, key)
			l.mu.Unlock()
		}
	}
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.keys)
}

func (l *ledger) awaitMore(t *testing.T, more int) {
	t.Helper()
	want := l.count() + more
	Eventually(t, "acknowledged writes", func() error { return Equal(min(l.count(), want), want) })
}

func (l *ledger) audit(a *Agent, consistency string) error {
	var entries []struct {
		Key   string
		Value []byte
	}
	if err := a.Get("/v1/kv/ledger/?recurse&" + consistency).Decode(&entries); err != nil {
		return err
	}
	stored := map[string]string{}
	for _, entry := range entries {
		stored[entry.Key] = string(entry.Value)
	}
	if lost := slices.DeleteFunc(slices.Clone(l.keys), func(key string) bool { return stored[key] == key }); len(lost) > 0 {
		return fmt.Errorf("%s lacks %d of %d acknowledged writes, such as %s", a.Name, len(lost), len(l.keys), lost[0])
	}
	return nil
}

func hasSnapshot(server *Agent) error {
	return Equal(snapshotOf(server) != "", true)
}

// keepWriting has writers add to the ledger until stop is called.
func (l *ledger) keepWriting(t *testing.T, writers int, through []*Agent) (stop func()) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for writer := range writers {
		running.Go(func() { l.write(ctx, writer, through) })
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// auditAll waits until each server has every acknowledged write in its own state.
func (l *ledger) auditAll(t *testing.T, servers []*Agent) {
	t.Helper()
	Eventually(t, "all servers to be healthy", func() error { return Equal(servers[0].Try("operator", "autopilot", "health").Code, 0) })
	for _, server := range servers {
		Eventually(t, server.Name+" to catch up", func() error { return cmp.Or(server.Get("/v1/agent/ready").Err, l.audit(server, "stale")) })
	}
}

func logOf(server *Agent) string { return filepath.Join(server.DataDir, "raft", "raft.db") }

// snapshotOf returns the path of a server's newest snapshot, or "".
func snapshotOf(server *Agent) (path string) {
	found, _ := filepath.Glob(filepath.Join(server.DataDir, "raft", "snapshots", "*.snap")) // the pattern is sound
	if len(found) > 0 {
		path = found[len(found)-1]
	}
	return path
}

// alterFile replaces text in place, as a bad disk would, and touches no other byte.
func alterFile(t *testing.T, path, old, altered string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	Must(t, err)
	defer file.Close()
	text := ReadText(path)
	Must(t, Contains(text, old))
	for at := range len(text) {
		if strings.HasPrefix(text[at:], old) {
			_, err := file.WriteAt([]byte(altered), int64(at))
			Must(t, err)
		}
	}
}

func TestLeaderStopsRatherThanSendADamagedEntry(t *testing.T) {
	t.Parallel()
	founder := StartServers(t, 1, WithoutWork)[0]
	Must(t, founder.Put("/v1/kv/colour", "crimson").Err)
	founder.Restart() // or the entry would come from memory
	Eventually(t, "a read", func() error { return founder.HoldsKey("colour", "crimson") })
	alterFile(t, logOf(founder), "crimson", "emerald")

	late := NewAgent(t, WithoutWork, WithFlags("-server"), Joining(founder)).Start()
	r := founder.Wait()
	Must(t, cmp.Or(Equal(r.Code, 1), Contains(r.Stderr, logOf(founder)+" is damaged", "snapshot restore")))
	Must(t, Equal(strings.Contains(ReadText(logOf(late)), "emerald"), false))
}
