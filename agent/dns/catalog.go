package dns

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// patience is how long the servers may be silent before held answers are served.
	patience = 250 * time.Millisecond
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

// listing is the result of one read. It is shared, and never changed.
type listing struct {
	entries []entry
	names   map[netip.Addr]string
}

func (l listing) size() int {
	size := len(l.names) * nameBytes
	for _, e := range l.entries {
		size += entryBytes
		for key, value := range e.node.Meta {
			size += len(key) + len(value)
		}
		if e.service != nil {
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
}

func newCatalog(client *rpc.Client) *catalog {
	return &catalog{client: client, held: cache.New(heldBytes, listing.size), fetches: semaphore.NewWeighted(maxFetches)}
}

// instances returns those that are not critical. Tags are left to the caller, so
// that one held result serves every name of the service.
func (c *catalog) instances(ctx context.Context, settings *Settings, s subject) ([]entry, error) {
	q := &structs.ServiceQuery{Service: s.name, Connect: s.kind == kindConnect}
	found, err := c.read(ctx, settings, cache.NewQuery(string(s.kind)+"/"+s.name, c.client, rpc.Instances, q,
		func(instances []structs.CheckServiceNode) (l listing, _ error) {
			for _, instance := range instances {
				if s, health := instance.Service, instance.Health(); health != structs.Critical {
					l.entries = append(l.entries, entry{node: instance.Node, warning: health == structs.Warning, service: &structs.NodeService{
						Tags: s.Tags, Address: s.Address, TaggedAddresses: s.TaggedAddresses, Port: s.Port, Weights: s.Weights,
					}})
				}
			}
			return l, nil
		}))
	return found.entries, err
}

// node returns nil if there is no such node.
func (c *catalog) node(ctx context.Context, settings *Settings, name string) (*structs.Node, error) {
	found, err := c.read(ctx, settings, cache.NewQuery("node/"+name, c.client, rpc.NodeServices, &structs.Named{Name: name},
		func(n structs.NodeServices) (l listing, _ error) {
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

// nameAt returns a node that has the address, or else a service that has, or else "".
func (c *catalog) nameAt(ctx context.Context, settings *Settings, ip netip.Addr) (kind, string, error) {
	nodes, err := c.read(ctx, settings, cache.NewQuery("nodes", c.client, rpc.Nodes, &structs.NodeFilter{},
		func(nodes []*structs.Node) (listing, error) {
			names := make(map[netip.Addr]string, len(nodes))
			for _, node := range slices.Backward(nodes) { // so that the first by name wins
				names[parseIP(node.Address)] = node.Node
			}
			return listing{names: names}, nil
		}))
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
	q, consistency := c.bounded(q), rpc.Stale
	if settings.DisableStale {
		consistency = rpc.Default
	}
	reply, err := c.held.GetOrHeld(ctx, q, consistency, patience)
	switch {
	case err != nil && ctx.Err() != nil:
		return listing{}, structs.Errorf(structs.Unavailable, "no server has answered; see `muster members`")
	case err != nil:
		return listing{}, err
	case settings.MaxStale > 0 && reply.LastContact > settings.MaxStale:
		// If there is no leader to ask, the old answer is still better than none.
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if fresh, err := c.held.Get(ctx, q, rpc.Options{}); err == nil {
			reply = fresh
		}
	}
	return reply.Value, nil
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
