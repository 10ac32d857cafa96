// Package mesh keeps the node's proxy current: it follows what that needs from the servers, renews certificates, and passes on what has failed.
//
// When the servers are gone it changes nothing, so the proxy goes on with what it last knew.
package mesh

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/proxy"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// askPause spaces the answers to one query, so that a busy service is asked about less often than it changes.
	askPause   = 100 * time.Millisecond
	retryPause = time.Second
)

// Controller serves the containers of one node.
type Controller struct {
	node    string
	client  *rpc.Client
	log     *slog.Logger
	link    *proxy.Link
	reports *reporter
	changed dirty.Signal

	mu sync.Mutex
	// needs is by container.
	needs map[string][]proxy.Key
	trust wire.Trust
	// rotated is closed and replaced whenever trust is.
	rotated chan struct{}
}

// New returns one that does nothing until Run.
func New(node string, client *rpc.Client, log *slog.Logger) *Controller {
	return &Controller{
		node: node, client: client, log: log, reports: newReporter(), changed: dirty.NewSignal(), needs: map[string][]proxy.Key{}, rotated: make(chan struct{}),
	}
}

// Use does not block, and does nothing for a container that is not in the mesh.
func (c *Controller) Use(id string, m network.Mesh) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Service != "" && c.needs[id] == nil {
		c.needs[id] = proxy.Needs(m)
		c.changed.Raise()
	}
}

// Release is for a container that has ended.
func (c *Controller) Release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.needs[id] != nil {
		delete(c.needs, id)
		c.changed.Raise()
	}
}

func (c *Controller) needed() map[proxy.Key]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := map[proxy.Key]bool{}
	for _, keys := range c.needs {
		for _, key := range keys {
			all[key] = true
		}
	}
	return all
}

// Run works until ctx ends, with one watch for each entry however many containers need it.
func (c *Controller) Run(ctx context.Context, home proxy.Home) {
	c.link = proxy.NewLink(home, c.log, c.reports.take)
	defer c.link.Close()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.reports.run(ctx, c.node, c.client) })
	for watches := map[proxy.Key]func(){}; ; {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return
		}
		needed := c.needed()
		for key := range needed {
			if watches[key] == nil {
				watching, cancel := context.WithCancel(ctx)
				done := make(chan struct{})
				watches[key] = func() {
					cancel()
					<-done
				}
				running.Go(func() {
					defer close(done)
					c.watch(watching, key)
				})
			}
		}
		for key, stop := range watches {
			if !needed[key] {
				stop()
				delete(watches, key)
				c.link.Remove(key)
			}
		}
	}
}

func (c *Controller) watch(ctx context.Context, key proxy.Key) {
	switch key.Kind {
	case proxy.RootsKind:
		follow(ctx, c, key, rpc.NodeRoots, func(e *proxy.Entry, trust wire.Trust) {
			c.mu.Lock()
			defer c.mu.Unlock()
			close(c.rotated)
			e.Trust, c.trust, c.rotated = trust, trust, make(chan struct{})
		})
	case proxy.IntentionsKind:
		follow(ctx, c, key, rpc.NodeIntentions, func(e *proxy.Entry, all []*structs.Intention) { e.Intentions = all })
	case proxy.TargetsKind:
		follow(ctx, c, key, rpc.NodeTargets, func(e *proxy.Entry, targets wire.Targets) { e.Targets = targets })
	default:
		c.renew(ctx, key)
	}
}

func follow[R any](ctx context.Context, c *Controller, key proxy.Key, method rpc.Read[wire.MeshQuery, R], fill func(*proxy.Entry, R)) {
	var opts rpc.Options
	for pause := time.Duration(0); rpc.Sleep(ctx, pause); {
		result, meta, err := method.Call(ctx, c.client, &wire.MeshQuery{Node: c.node, Service: key.Name}, opts)
		if pause = askPause; err != nil {
			pause = retryPause
			continue
		}
		if opts = (rpc.Options{After: meta.Index, Have: meta.Index, Epoch: meta.Epoch, Rights: meta.Rights}); !meta.Unchanged {
			e := proxy.Entry{Key: key}
			fill(&e, result)
			_ = c.link.Set(e) // the link tries again, and logs
		}
	}
}

// renew keeps a service's certificate fresh, and signed by the active root.
func (c *Controller) renew(ctx context.Context, key proxy.Key) {
	const clockInterval = time.Minute // a timer would miss a step of the clock
	var leaf *wire.Leaf
	for failure := ""; ; {
		c.mu.Lock()
		trust, rotated := c.trust, c.rotated
		c.mu.Unlock()
		pause := clockInterval
		if leaf.IsDue(trust) {
			next, err := rpc.IssueLeaf(ctx, c.client, c.node, key.Name)
			if pause = retryPause; err == nil {
				leaf, failure = next, ""
				_ = c.link.Set(proxy.Entry{Key: key, Leaf: leaf}) // the link tries again, and logs
			} else if ctx.Err() == nil && err.Error() != failure {
				failure = err.Error()
				c.log.Warn("could not get a certificate for the mesh", "service", key.Name, "error", err)
			}
		}
		select {
		case <-rotated:
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
