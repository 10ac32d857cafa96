package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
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

func TestAcknowledgedWritesSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=100", "-raft-snapshot-interval=50ms"))
	var (
		acknowledged ledger
		writers      sync.WaitGroup
	)
	writing, stop := context.WithCancel(t.Context())
	t.Cleanup(writers.Wait)
	for writer := range 12 {
		writers.Go(func() { acknowledged.write(writing, writer, servers) })
	}
	acknowledged.awaitMore(t, 300)
	LeaderOf(t, servers...).Kill()
	acknowledged.awaitMore(t, 300)
	for _, server := range servers {
		server.Signal(syscall.SIGKILL)
	}
	stop()
	writers.Wait()
	for _, server := range servers {
		server.Wait()
	}

	StartAll(servers...)
	Must(t, acknowledged.audit(LeaderOf(t, servers...), "consistent"))
	for _, server := range servers {
		Eventually(t, server.Name+" to catch up", func() error { return acknowledged.audit(server, "stale") })
	}
}

func TestLateServerCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	const keys = 64
	founder := StartServers(t, 1, WithoutWork, eagerCompaction)[0]
	founder.RegisterInstance("db-1", "db", 5432)
	for n := range keys {
		Must(t, founder.Put("/v1/kv/"+strconv.Itoa(n), strconv.Itoa(n)).Err)
	}
	Eventually(t, "a snapshot", func() error { return hasSnapshot(founder) })

	// Its own threshold is far off, so any snapshot that it has was sent to it.
	late := NewAgent(t, WithoutWork, WithFlags("-server"), Joining(founder)).Start()
	Must(t, founder.Put("/v1/kv/last", "after the snapshot").Err)
	Eventually(t, "the late server to catch up", func() error {
		// Until it has, it passes even stale reads to the leader, whose last contact is 0.
		r := late.Get("/v1/kv/last?stale")
		if r.Header.Get("X-Consul-LastContact") == "0" {
			return errors.New("the leader answered")
		}
		return cmp.Or(r.Err, hasSnapshot(late))
	})
	founder.Kill()
	for n := range keys {
		Must(t, late.HoldsKey(strconv.Itoa(n), strconv.Itoa(n), "stale"))
	}
	Must(t, Contains(late.Get("/v1/catalog/service/db?stale").Body, "db-1"))
}

func hasSnapshot(server *Agent) error {
	found, err := filepath.Glob(filepath.Join(server.DataDir, "raft", "snapshots", "*.snap"))
	return cmp.Or(err, Equal(len(found) > 0, true))
}
