//go:build soak

package machine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// standingClaims is how many claims a ledger keeps. It releases the oldest, so that the fleet lasts.
const standingClaims = 8

// ledger makes writes, registrations and claims, and remembers those that were acknowledged.
type ledger struct {
	agent  *Agent
	client *api.Client
	// serial numbers the calls.
	serial atomic.Int64

	mu              sync.Mutex
	keys, instances []string
	claims          []keyedClaim
	claimed         int
}

type keyedClaim struct{ key, id string }

func newLedger(a *Agent) *ledger { return &ledger{agent: a, client: a.API()} }

func (l *ledger) put(ctx context.Context, path, body string) error {
	return Fetch(ctx, http.MethodPut, "http://"+l.agent.HTTPAddr()+path, body, l.agent.Header).Err
}

func (l *ledger) note(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// write sets a key to its own name.
func (l *ledger) write(ctx context.Context, name string) {
	if l.put(ctx, "/v1/kv/ledger/"+name, name) == nil {
		l.note(func() { l.keys = append(l.keys, name) })
	}
}

func (l *ledger) register(ctx context.Context, name string) {
	if l.put(ctx, "/v1/catalog/register", fmt.Sprintf(`{"Node": "other", "Address": "10.0.0.99", "Service": {"ID": %q, "Service": "ledger"}}`, name)) == nil {
		l.note(func() { l.instances = append(l.instances, name) })
	}
}

func (l *ledger) claim(ctx context.Context, name string) {
	claim, err := l.client.Claim(ctx, "game", api.ClaimRequest{Key: name, Wait: api.Duration(5 * time.Second)})
	if err != nil {
		return
	}
	var oldest string
	l.note(func() {
		if l.claims, l.claimed = append(l.claims, keyedClaim{name, claim.ClaimID}), l.claimed+1; len(l.claims) > standingClaims {
			oldest, l.claims = l.claims[0].id, l.claims[1:]
		}
	})
	if oldest != "" {
		_, _ = l.client.Release(ctx, oldest) // the fleet's buffer makes up for one that stays
	}
}

// load makes each of the calls again and again, until stop is called.
func (l *ledger) load(calls ...func(ctx context.Context, name string)) (stop func()) {
	ctx, cancel := context.WithCancel(l.agent.T.Context())
	var callers sync.WaitGroup
	for _, call := range calls {
		callers.Go(func() {
			for ctx.Err() == nil {
				call(ctx, fmt.Sprint("n", l.serial.Add(1)))
			}
		})
	}
	l.agent.T.Cleanup(callers.Wait)
	return func() {
		cancel()
		callers.Wait()
	}
}

// counts returns how many writes, registrations and claims have been acknowledged.
func (l *ledger) counts() (counts [3]int) {
	l.note(func() { counts = [3]int{len(l.keys), len(l.instances), l.claimed} })
	return counts
}

// awaitMore waits until each of the first so many counts has risen.
func (l *ledger) awaitMore(kinds int) {
	l.agent.T.Helper()
	before := l.counts()
	Eventually(l.agent.T, "calls to be acknowledged", func() error {
		if now := l.counts(); slices.ContainsFunc([]int{0, 1, 2}[:kinds], func(i int) bool { return now[i] == before[i] }) {
			return fmt.Errorf("the counts have gone from %v to %v", before, now)
		}
		return nil
	})
}

// audit names what is lost. No load may be running.
func (l *ledger) audit() error {
	t := l.agent.T
	t.Helper()
	var (
		entries   []struct{ Value []byte }
		instances []struct{ ServiceID string }
		found     = map[string]bool{}
	)
	if r := l.agent.Get("/v1/kv/ledger/?recurse&consistent"); r.Status != http.StatusNotFound {
		Must(t, r.Decode(&entries))
	}
	Must(t, l.agent.Get("/v1/catalog/service/ledger?consistent").Decode(&instances))
	for _, entry := range entries {
		found[string(entry.Value)] = true
	}
	for _, instance := range instances {
		found[instance.ServiceID] = true
	}
	for _, claim := range l.claims {
		again, err := l.client.Claim(t.Context(), "game", api.ClaimRequest{Key: claim.key})
		found[claim.key] = err == nil && again.ClaimID == claim.id
	}

	var losses []error
	check := func(kind string, names []string) {
		if lost := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return found[name] }); len(lost) > 0 {
			losses = append(losses, fmt.Errorf("%d of %d acknowledged %s are lost, such as %s", len(lost), len(names), kind, lost[0]))
		}
	}
	check("writes", l.keys)
	check("registrations", l.instances)
	var keys []string
	for _, claim := range l.claims {
		keys = append(keys, claim.key)
	}
	check("claims", keys)
	return errors.Join(losses...)
}
