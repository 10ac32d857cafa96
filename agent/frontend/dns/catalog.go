package dns

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// leaderTimeout is how long the leader may be silent before any server will do.
	leaderTimeout = 500 * time.Millisecond
	// timeout is how long the servers may be silent before held answers are served.
	timeout = 250 * time.Millisecond
	// maxFetches bounds the calls to servers, which outlast their queries in an outage.
	maxFetches = 1024
	heldBytes  = 64 << 20
	// entryBytes is roughly what an entry takes besides its tags and metadata, and nameBytes an address with its name.
	entryBytes = 512
	nameBytes  = 128
)

// entry is what DNS needs of a node, or of a live instance on it. It leaves out
// checks and service metadata, which would be most of the memory.
type entry struct {
	node *structs.Node
	// service is nil for a node by itself.
	service *structs.NodeService
	warning bool
}

func entryOf(i view.CheckServiceNode) entry {
	s := i.Service
	return entry{node: i.Node, warning: i.Health() == structs.Warning, service: &structs.NodeService{
		Tags: s.Tags, Address: s.Address, TaggedAddresses: s.TaggedAddresses, Port: s.Port, Weights: s.Weights, Ports: s.Ports, Owner: s.Owner,
	}}
}

// listing is the result of one read. It is shared, and never changed.
type listing struct {
	entries []entry
	names   map[netip.Addr]string
	// parents holds what follows each dot in a node's name.
	parents map[string]bool
	peers   wire.PeerDatacenters
	query   *structs.PreparedQuery
}

func (l listing) size() int {
	size := (len(l.names)+len(l.parents)+len(l.peers))*nameBytes + structs.Weigh(l.query)
	for _, e := range l.entries {
		size += entryBytes
		for key, value := range e.node.Meta {
			size += len(key) + len(value)
		}
		if e.service != nil {
			size += len(e.service.Ports) * nameBytes
			for _, tag := range e.service.Tags {
				size += len(tag)
			}
		}
	}
	return size
}

// catalog reads from the servers, and holds the results for when it cannot.
type catalog struct {
	client  *rpc.Client
	held    *cache.Cache[listing]
	fetches *semaphore.Weighted
	// leaderSilent is set from when the leader fails to answer until it next does.
	leaderSilent atomic.Bool
}

func newCatalog(client *rpc.Client) *catalog {
	return &catalog{client: client, held: cache.New(heldBytes, listing.size), fetches: semaphore.NewWeighted(maxFetches)}
}

// instances returns those that are not critical. Tags are left to the caller, so
// that one held result serves every name of the service.
func (c *catalog) instances(ctx context.Context, settings *Settings, s subject) ([]entry, error) {
	q := &wire.ServiceQuery{Service: s.name, Connect: s.kind == kindConnect, Peer: s.peer}
	found, err := c.read(ctx, settings, cache.NewQuery(string(s.kind)+"/"+s.peer+"."+s.name, c.client, rpc.Instances, q,
		func(instances []view.CheckServiceNode) (l listing, _ error) {
			for _, instance := range instances {
				if instance.Health() != structs.Critical {
					l.entries = append(l.entries, entryOf(instance))
				}
			}
			return l, nil
		}))
	return found.entries, err
}

// node returns nil if there is no such node.
func (c *catalog) node(ctx context.Context, settings *Settings, s subject) (*structs.Node, error) {
	found, err := c.read(ctx, settings, cache.NewQuery("node/"+s.peer+"."+s.name, c.client, rpc.NodeServices, &wire.NodeQuery{Name: s.name, Peer: s.peer},
		func(n view.NodeServices) (l listing, _ error) {
			if n.Node != nil {
				l.entries = []entry{{node: n.Node}}
			}
			return l, nil
		}))
	if len(found.entries) == 0 {
		return nil, err
	}
	return found.entries[0].node, nil
}

func (c *catalog) nodes(ctx context.Context, settings *Settings) (listing, error) {
	return c.read(ctx, settings, cache.NewQuery("nodes", c.client, rpc.Nodes, &wire.NodeFilter{},
		func(nodes []*structs.Node) (listing, error) {
			l := listing{names: make(map[netip.Addr]string, len(nodes)), parents: map[string]bool{}}
			for _, node := range slices.Backward(nodes) { // so that the first by name wins
				l.names[parseIP(node.Address)] = node.Node
				for _, rest, dotted := strings.Cut(structs.Fold(node.Node), "."); dotted; _, rest, dotted = strings.Cut(rest, ".") {
					l.parents[rest] = true
				}
			}
			return l, nil
		}))
}

// nameAt returns a node that has the address, or else a service that has, or else "".
func (c *catalog) nameAt(ctx context.Context, settings *Settings, ip netip.Addr) (kind, string, error) {
	nodes, err := c.nodes(ctx, settings)
	if name := nodes.names[ip]; name != "" || err != nil {
		return kindNode, name, err
	}
	services, err := c.read(ctx, settings, cache.NewQuery("addresses", c.client, rpc.Addresses, &structs.None{},
		func(services map[string]string) (listing, error) {
			names := make(map[netip.Addr]string, len(services))
			for address, service := range services {
				names[parseIP(address)] = service
			}
			return listing{names: names}, nil
		}))
	return kindService, services.names[ip], err
}

func (c *catalog) read(ctx context.Context, settings *Settings, q cache.Query[listing]) (listing, error) {
	consistency, wait := rpc.Default, timeout
	if !settings.DisableStale {
		q, consistency = c.leaderFirst(q), rpc.Stale
	}
	if !c.leaderSilent.Load() {
		wait += leaderTimeout
	}
	reply, err := c.held.GetOrHeld(ctx, c.bounded(q), consistency, wait)
	switch {
	case err != nil && ctx.Err() != nil:
		return listing{}, structs.Errorf(structs.Unavailable, "no server has answered; see `muster members`")
	case err != nil:
		return listing{}, err
	}
	return reply.Value, nil
}

// leaderFirst asks the leader, since another server may lack a write that has been acknowledged.
// Once the leader has been silent, it is asked again only when a server knows of one.
func (c *catalog) leaderFirst(q cache.Query[listing]) cache.Query[listing] {
	askLeader := func(ctx context.Context, opts rpc.Options) (_ listing, _ rpc.Meta, answered bool, _ error) {
		ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
		defer cancel()
		opts.Consistency = rpc.Default
		found, meta, err := q.Fetch(ctx, opts)
		silent := err != nil && (ctx.Err() != nil || structs.CodeOf(err) == structs.Unavailable)
		c.leaderSilent.Store(silent)
		return found, meta, !silent, err
	}
	return cache.Query[listing]{Key: q.Key, Fetch: func(ctx context.Context, opts rpc.Options) (listing, rpc.Meta, error) {
		if !c.leaderSilent.Load() {
			if found, meta, answered, err := askLeader(ctx, opts); answered {
				return found, meta, err
			}
			return q.Fetch(ctx, opts)
		}
		stale, staleMeta, err := q.Fetch(ctx, opts)
		if err == nil && staleMeta.KnownLeader {
			if found, meta, answered, err := askLeader(ctx, opts); answered {
				return found, meta, err
			}
		}
		return stale, staleMeta, err
	}}
}

// bounded fails as an outage does once maxFetches calls are waiting, so that held names are still served.
func (c *catalog) bounded(q cache.Query[listing]) cache.Query[listing] {
	return cache.Query[listing]{Key: q.Key, Fetch: func(ctx context.Context, opts rpc.Options) (listing, rpc.Meta, error) {
		if !c.fetches.TryAcquire(1) {
			return listing{}, rpc.Meta{}, structs.Errorf(structs.Unavailable, "%d lookups are waiting for a server", maxFetches)
		}
		defer c.fetches.Release(1)
		return q.Fetch(ctx, opts)
	}}
}
