//go:build root

package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
)

// readTimeout keeps readers coming while a machine is in trouble. Writers wait for their answers, so that few outcomes are unknown.
const readTimeout = 2 * time.Second

var (
	chaosKeys  = []string{"kv/a", "kv/b", "kv/c"}
	chaosLocks = []string{"lock/a", "lock/b"}
)

// outsideNode has no agent, so only the traffic changes its service and ends its sessions.
const externalNode = `"Node": "outside", "Address": "10.66.0.200"`

// traffic is the cluster's callers. Most stay with one machine, so that both sides of a partition have some.
type traffic struct {
	*testbed
	history *history
	random  *mathrand.Rand
	// ctx ends the calls in flight, and stopping only keeps more from being made.
	ctx, stopping context.Context
	callers       sync.WaitGroup
}

// caller is one of the traffic's goroutines.
type caller struct {
	*traffic
	random *mathrand.Rand
	via    *machine
}

// startTraffic returns a function that lets each caller finish what it has begun.
func startTraffic(b *testbed, h *history, random *mathrand.Rand) (stop func()) {
	Must(b.t, b.clients()[0].askWithin(WaitLimit, "PUT", "/v1/catalog/register", "{"+externalNode+"}").Err)
	tr := &traffic{testbed: b, history: h, random: random, ctx: b.t.Context()}
	var cancel context.CancelFunc
	tr.stopping, cancel = context.WithCancel(tr.ctx)
	for n, m := range b.machines {
		tr.every(120*time.Millisecond, m, (*caller).readSomething)
		tr.every(300*time.Millisecond, m, (*caller).writeSomething)
		tr.every(600*time.Millisecond, m, (*caller).sightCatalog)
		tr.every(500*time.Millisecond, m, contendFor(chaosLocks[n%len(chaosLocks)]))
	}
	for range 3 {
		tr.every(time.Second, nil, (*caller).playMatch)
	}
	tr.every(2*time.Second, nil, (*caller).operate)
	stop = func() {
		cancel()
		tr.callers.Wait()
	}
	b.t.Cleanup(stop)
	return stop
}

// every repeats a step, with pauses of about that length.
func (tr *traffic) every(pause time.Duration, via *machine, step func(*caller)) {
	c := &caller{traffic: tr, random: mathrand.New(mathrand.NewPCG(tr.random.Uint64(), 0)), via: via}
	tr.callers.Go(func() {
		for c.rest(pause) {
			step(c)
		}
	})
}

func (c *caller) rest(about time.Duration) (goOn bool) {
	return rpc.Sleep(c.stopping, about/2+time.Duration(c.random.Int64N(int64(about))))
}

// read records a read of a key, a lock or the outside service, and reports whether it was answered.
func (c *caller) read(object, mode string) (_ operation, answered bool) {
	op := operation{Object: object, Verb: verbGlance, Via: c.via.Name, Call: monotonic()}
	if mode == "consistent" {
		op.Verb = verbGet
	}
	path := "/v1/kv/" + object
	if op.kind() == "catalog" {
		path = "/v1/catalog/service/outside"
	}
	var entries []struct {
		Value       []byte
		Session     string
		ServiceTags []string
		ModifyIndex uint64
	}
	if r := c.via.askWithin(readTimeout, "GET", path+"?"+mode, ""); r.Status != http.StatusNotFound && r.Decode(&entries) != nil {
		return op, false
	}
	for _, e := range entries {
		op.Index, op.Value = e.ModifyIndex, map[string]string{"kv": string(e.Value), "lock": e.Session, "catalog": strings.Join(e.ServiceTags, ",")}[op.kind()]
	}
	op.Return = monotonic()
	c.history.add(op)
	return op, true
}

func (c *caller) readSomething() {
	key := Pick(c.random, chaosKeys...)
	c.read(Pick(c.random, key, key, key, "catalog/outside"), Pick(c.random, "consistent", "consistent", "consistent", "", "stale"))
}

// writeSomething never writes a value twice, so a value stands for its index.
func (c *caller) writeSomething() {
	op := operation{Object: Pick(c.random, chaosKeys...), Verb: verbPut, Value: rand.Text()[:12]}
	switch c.random.IntN(5) {
	case 0:
		op.Object = "catalog/outside"
		c.history.write(c.ctx, c.via, op, "PUT", "/v1/catalog/register",
			fmt.Sprintf(`{%s, "Service": {"Service": "outside", "Tags": [%q]}}`, externalNode, op.Value))
	case 1, 2:
		c.history.write(c.ctx, c.via, op, "PUT", "/v1/kv/"+op.Object, op.Value)
	default:
		if seen, answered := c.read(op.Object, Pick(c.random, "consistent", "stale")); answered && c.rest(100*time.Millisecond) {
			op.Verb, op.Given = verbCAS, seen.Value
			c.history.write(c.ctx, c.via, op, "PUT", fmt.Sprintf("/v1/kv/%s?cas=%d", op.Object, seen.Index), op.Value)
		}
	}
}

// contendFor takes a lock and gives it up. Now and then it ends the holder's session, which also frees a lock that was left behind.
func contendFor(lock string) func(*caller) {
	var session struct{ ID string }
	return func(c *caller) {
		const lasting = `{"Node": "outside", "NodeChecks": [], "LockDelay": "0s"}`
		if session.ID == "" && c.via.askWithin(readTimeout, "PUT", "/v1/session/create", lasting).Decode(&session) != nil {
			return
		}
		do := func(v verb, id, path string) Reply {
			return c.history.write(c.ctx, c.via, operation{Object: lock, Verb: v, Value: id}, "PUT", path+id, "")
		}
		switch r := do(verbAcquire, session.ID, "/v1/kv/"+lock+"?acquire="); {
		case lacksSession(r):
			session.ID = ""
		case strings.TrimSpace(r.Body) == "true":
			c.rest(200 * time.Millisecond)
			do(verbUnlock, session.ID, "/v1/kv/"+lock+"?release=")
		default:
			if holder, _ := c.read(lock, "consistent"); holder.Value != "" && c.random.IntN(4) == 0 {
				do(verbDestroy, holder.Value, "/v1/session/destroy/")
			}
		}
	}
}

func (c *caller) sightCatalog() {
	began := monotonic()
	if passing, err := c.via.passingContainers(readTimeout); err == nil {
		c.history.sight(sighting{Call: began, Return: monotonic(), Passing: passing})
	}
}

// passingContainers goes by their own checks alone. That is stricter than a query of a service, which also asks for the node's.
func (m *machine) passingContainers(limit time.Duration) (passing []string, _ error) {
	var checks []struct{ ServiceID, Status string }
	err := m.askWithin(limit, "GET", "/v1/health/state/any?consistent", "").Decode(&checks)
	failing := map[string]bool{}
	for _, check := range checks {
		failing[check.ServiceID] = failing[check.ServiceID] || check.Status != "passing"
	}
	for id, fails := range failing {
		if id != "" && !fails {
			passing = append(passing, id)
		}
	}
	return passing, err
}
