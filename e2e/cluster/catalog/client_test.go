package catalog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/consul/api/watch"
	"github.com/hashicorp/go-hclog"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// consulClient returns Consul's own Go client of the agent.
func consulClient(a *Agent) *consul.Client {
	a.T.Helper()
	client, err := consul.NewClient(&consul.Config{Address: a.HTTPAddr(), Scheme: "http", Token: a.Header.Get("X-Consul-Token")})
	Must(a.T, err)
	return client
}

func TestConsulClient(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	for name, test := range map[string]func(*testing.T, *consul.Client){
		"catalog and health": clientUsesTheCatalog, "keys and transactions": clientUsesKeys,
		"semaphore": clientSharesASemaphore, "watch plan": clientRunsAWatchPlan,
	} {
		client := consulClient(a)
		t.Run(name, func(t *testing.T) { test(t, client) })
	}
}

func clientUsesTheCatalog(t *testing.T, client *consul.Client) {
	for node, status := range map[string]string{"a": consul.HealthPassing, "b": consul.HealthWarning} {
		_, err := client.Catalog().Register(&consul.CatalogRegistration{
			Node: node, Address: "192.0.2.1", Locality: &consul.Locality{Region: "north"},
			Service: &consul.AgentService{Service: "web", Tags: []string{node}, Ports: consul.ServicePorts{{Name: "http", Port: 80, Default: true}}},
			Check: &consul.AgentCheck{Name: "up", ServiceID: "web", Status: status, ExposedPort: 1,
				Definition: consul.HealthCheckDefinition{TCP: "192.0.2.1:80", TCPUseTLS: true, IntervalDuration: time.Minute}},
		}, nil)
		Must(t, err)
	}
	services, _, err := client.Catalog().Services(&consul.QueryOptions{Filter: `ServicePort == 80 and Node == b`})
	Must(t, cmp.Or(err, Equal(services, map[string][]string{"web": {"b"}})))
	listed, _, err := client.Catalog().Service("web", "", &consul.QueryOptions{Near: "b"})
	Must(t, cmp.Or(err, Equal(len(listed), 2)))
	Must(t, Equal(listed[0].Node, "b"))

	passing, meta, err := client.Health().Service("web", "", true, &consul.QueryOptions{UseCache: true})
	Must(t, cmp.Or(err, Equal(len(passing), 1)))
	entry := passing[0]
	Must(t, cmp.Or(Equal(meta.KnownLeader, true), Equal(entry.Node.Locality.Region, "north"), Equal(entry.Checks[0].Definition.IntervalDuration, time.Minute)))
	warnings, _, err := client.Health().State(consul.HealthWarning, nil)
	Must(t, cmp.Or(err, Equal(len(warnings), 1)))

	// What the client has read, it can write back.
	_, err = client.Catalog().Register(&consul.CatalogRegistration{Node: "a", SkipNodeUpdate: true, Service: entry.Service, Checks: entry.Checks}, nil)
	Must(t, err)
	_, again, err := client.Health().Service("web", "", true, &consul.QueryOptions{UseCache: true})
	Must(t, err)
	Must(t, cmp.Or(Equal(again.LastIndex, meta.LastIndex), Equal(again.CacheHit, true)))

	_, err = client.Catalog().Deregister(&consul.CatalogDeregistration{Node: "a", ServiceID: "web"}, nil)
	Must(t, err)
	node, _, err := client.Catalog().NodeServiceList("a", nil)
	Must(t, err)
	Must(t, Equal(len(node.Services), 0))
}

func clientUsesKeys(t *testing.T, client *consul.Client) {
	_, err := client.KV().Put(&consul.KVPair{Key: "app/a", Value: []byte{0, 255}, Flags: 1 << 63}, nil)
	Must(t, err)
	pair, _, err := client.KV().Get("app/a", nil)
	Must(t, err)
	Must(t, cmp.Or(Equal(pair.Value, []byte{0, 255}), Equal(pair.Flags, 1<<63)))

	ops := consul.TxnOps{
		{KV: &consul.KVTxnOp{Verb: consul.KVCAS, Key: "app/a", Index: pair.ModifyIndex}},
		{KV: &consul.KVTxnOp{Verb: consul.KVGetOrEmpty, Key: "absent"}},
		{Node: &consul.NodeTxnOp{Verb: consul.NodeSet, Node: consul.Node{Node: "t", Address: "192.0.2.2"}}},
		{Service: &consul.ServiceTxnOp{Verb: consul.ServiceSet, Node: "t", Service: consul.AgentService{Service: "db"}}},
		{Check: &consul.CheckTxnOp{Verb: consul.CheckSet, Check: consul.HealthCheck{Node: "t", CheckID: "c", ServiceID: "db"}}},
	}
	for len(ops) < 128 {
		ops = append(ops, &consul.TxnOp{KV: &consul.KVTxnOp{Verb: consul.KVSet, Key: fmt.Sprint("app/many/", len(ops))}})
	}
	done, outcome, _, err := client.Txn().Txn(ops, nil)
	Must(t, cmp.Or(err, Equal(done, true)))
	Must(t, Equal(outcome.Results[4].Check.ModifyIndex, outcome.Results[127].KV.ModifyIndex))
	done, outcome, _, err = client.Txn().Txn(ops, nil)
	Must(t, cmp.Or(err, Equal(done, false)))
	Must(t, Equal(len(outcome.Errors), 1))
	_, _, _, err = client.Txn().Txn(append(ops, ops[0]), nil)
	Must(t, Contains(fmt.Sprint(err), "too many operations"))

	keys, _, err := client.KV().Keys("app/", "/", nil)
	Must(t, cmp.Or(err, Equal(keys, []string{"app/a", "app/many/"})))
}

func clientSharesASemaphore(t *testing.T, client *consul.Client) {
	acquire := func() *consul.Semaphore {
		s, err := client.SemaphoreOpts(&consul.SemaphoreOptions{Prefix: "slots", Limit: 2})
		Must(t, err)
		_, err = s.Acquire(nil)
		Must(t, err)
		return s
	}
	first, second := acquire(), acquire()
	third, err := client.SemaphoreOpts(&consul.SemaphoreOptions{Prefix: "slots", Limit: 2, SemaphoreTryOnce: true, SemaphoreWaitTime: 200 * time.Millisecond})
	Must(t, err)
	lost, err := third.Acquire(nil)
	Must(t, cmp.Or(err, Equal(lost == nil, true)))
	Must(t, first.Release())
	Must(t, cmp.Or(acquire().Release(), second.Release()))
}

func clientRunsAWatchPlan(t *testing.T, client *consul.Client) {
	plan, err := watch.Parse(map[string]any{"type": "service", "service": "watched"})
	Must(t, err)
	var instances atomic.Int64
	instances.Store(-1)
	plan.Handler = func(_ uint64, result any) { instances.Store(int64(len(result.([]*consul.ServiceEntry)))) }
	ended := make(chan error, 1)
	go func() { ended <- plan.RunWithClientAndHclog(client, hclog.NewNullLogger()) }()
	sees := func(n int64) { Eventually(t, "the plan's handler", func() error { return Equal(instances.Load(), n) }) }

	sees(0)
	_, err = client.Catalog().Register(&consul.CatalogRegistration{Node: "w", Address: "192.0.2.3", Service: &consul.AgentService{Service: "watched"}}, nil)
	Must(t, err)
	sees(1)
	_, err = client.Catalog().Deregister(&consul.CatalogDeregistration{Node: "w"}, nil)
	Must(t, err)
	sees(0)
	plan.Stop()
	Must(t, <-ended)
}

func TestLockHasOneHolderAcrossALeadersDeath(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	survivors := Except(servers, leader)
	var (
		holders, turns atomic.Int64
		contenders     sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer contenders.Wait()
	defer stop()
	for _, server := range slices.Repeat(survivors, 2) {
		client := consulClient(server)
		contenders.Go(func() {
			for ctx.Err() == nil {
				lock, err := client.LockOpts(&consul.LockOptions{Key: "turns", LockWaitTime: time.Second, LockDelay: time.Millisecond})
				if err != nil {
					t.Error(err)
					return
				}
				if lost, _ := lock.Lock(ctx.Done()); lost == nil { // it may fail for want of a leader
					continue
				}
				if holders.Add(1) > 1 {
					t.Error("the lock has two holders")
				}
				_, _ = client.KV().Put(&consul.KVPair{Key: "work"}, nil) // it only takes time
				holders.Add(-1)
				turns.Add(1)
				_ = lock.Unlock() // failing that, the end of its session frees the lock
			}
		})
	}
	standing, err := consulClient(survivors[0]).LockOpts(&consul.LockOptions{Key: "standing", MonitorRetries: 10})
	Must(t, err)
	lost, err := standing.Lock(nil)
	Must(t, err)
	passesRound := func() {
		from := turns.Load()
		Eventually(t, "the lock to change hands", func() error { return Equal(turns.Load() >= from+10, true) })
	}

	passesRound()
	leader.Kill()
	LeaderOf(t, survivors...)
	passesRound()

	rival, err := consulClient(survivors[1]).LockOpts(&consul.LockOptions{Key: "standing", LockTryOnce: true, LockWaitTime: 200 * time.Millisecond})
	Must(t, err)
	won, err := rival.Lock(nil)
	Must(t, cmp.Or(err, Equal(won == nil, true)))
	select {
	case <-lost:
		t.Error("the standing holder lost its lock with the leader")
	default:
	}
	Must(t, standing.Unlock())
}

func TestConsulClientManagesRightsAndServers(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	client := consulClient(dev)
	acl := client.ACL()

	policy, _, err := acl.PolicyCreate(&consul.ACLPolicy{Name: "team", Rules: `key_prefix "" { policy = "read" }`}, nil)
	Must(t, err)
	policy.Description = "changed"
	_, _, err = acl.PolicyUpdate(policy, nil)
	Must(t, err)
	policy, _, err = acl.PolicyReadByName("team", nil)
	Must(t, err)
	Must(t, Equal(policy.Description, "changed"))
	role, _, err := acl.RoleCreate(&consul.ACLRole{Name: "reader", Policies: []*consul.ACLRolePolicyLink{{Name: "team"}}}, nil)
	Must(t, err)
	_, _, err = acl.RoleUpdate(role, nil)
	Must(t, err)
	token, _, err := acl.TokenCreate(&consul.ACLToken{Roles: []*consul.ACLTokenRoleLink{{ID: role.ID}}, ExpirationTTL: time.Hour}, nil)
	Must(t, err)
	_, _, err = acl.TokenUpdate(token, nil)
	Must(t, err)
	clone, _, err := acl.TokenClone(token.AccessorID, "copy", nil)
	Must(t, err)
	self, _, err := acl.TokenReadSelf(&consul.QueryOptions{Token: clone.SecretID})
	Must(t, err)
	Must(t, Equal([]string{self.Description, self.Roles[0].Name}, []string{"copy", "reader"}))

	snapshot, _, err := client.Snapshot().Save(nil)
	Must(t, err)
	saved, err := io.ReadAll(snapshot)
	Must(t, cmp.Or(err, snapshot.Close()))
	_, err = acl.TokenDelete(clone.AccessorID, nil)
	Must(t, err)
	tokens, _, err := acl.TokenList(nil)
	Must(t, cmp.Or(err, Equal(len(tokens), 2)))
	Must(t, client.Snapshot().Restore(nil, bytes.NewReader(saved)))
	tokens, _, err = acl.TokenList(nil)
	Must(t, cmp.Or(err, Equal(len(tokens), 2))) // the deleted one does not come back

	peers, err := client.Operator().RaftGetConfiguration(nil)
	Must(t, err)
	Must(t, Equal([]any{peers.Servers[0].Node, peers.Servers[0].Leader}, []any{dev.Name, true}))
	health, err := client.Operator().AutopilotServerHealth(nil)
	Must(t, err)
	Must(t, Equal([]any{health.Healthy, health.Servers[0].Name}, []any{true, dev.Name}))
}

// A leader renews only a session whose timer it runs.
func TestANewLeaderTimesTheSessionsThatItInherits(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	var session struct{ ID string }
	Must(t, leader.Put("/v1/session/create", `{"TTL": "1h", "Checks": []}`).Decode(&session))
	leader.Kill()
	renewed := LeaderOf(t, Except(servers, leader)...).Put("/v1/session/renew/"+session.ID, "")
	Must(t, cmp.Or(renewed.Err, Contains(renewed.Body, session.ID)))
}
