package dns

import (
	"context"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// place returns the peer that a name asks about, or "" for this cluster.
func (z zone) place(ctx context.Context, s subject) (string, error) {
	if s.datacenter == "" || s.datacenter == z.datacenter {
		return s.peer, nil
	} else if s.kind == kindQuery {
		return "", structs.ValidateDatacenter(s.datacenter, z.datacenter)
	}
	found, err := z.catalog.read(ctx, z.Settings, cache.NewQuery("peers", z.catalog.client, rpc.PeerDatacenters, &structs.None{},
		func(peers wire.PeerDatacenters) (listing, error) { return listing{peers: peers}, nil }))
	if err != nil {
		return "", err
	}
	return found.peers.Find(s.datacenter)
}

// lookUpQuery answers with the result of a prepared query.
func (z zone) lookUpQuery(ctx context.Context, question dns.Question, name string) result {
	found, err := z.catalog.read(ctx, z.Settings, cache.NewQuery("query/"+name, z.catalog.client, rpc.ExecuteQuery, &wire.QueryExecution{Name: name},
		func(r view.QueryResult) (listing, error) {
			return listing{query: r.Query, entries: structs.Each(r.Nodes, entryOf)}, nil
		}))
	if err != nil {
		return failure(err)
	} else if len(found.entries) == 0 {
		return z.noSuchName()
	}
	instances, ttl := slices.Clone(found.entries), z.ttlOf(structs.Fold(found.query.Service.Service))
	if own, err := structs.ParseDuration(found.query.DNS.TTL); err == nil {
		ttl = own.Std()
	}
	shuffle(instances)
	return z.serve(ctx, question, instances, ttl)
}

// isBranchOfPeer is isBranch for a peer's datacenter.
func (z zone) isBranchOfPeer(ctx context.Context, labels []string) bool {
	datacenter := labels[len(labels)-1]
	if !isBranch(labels, datacenter) {
		return false
	}
	peer, _ := z.place(ctx, subject{datacenter: datacenter}) // a failure leaves none
	return peer != ""
}

func (z zone) nameOfNode(node *structs.Node) string {
	if node.PeerName != "" {
		return strings.Join([]string{node.Node, string(kindNode), node.PeerName, peerLabel, z.origin}, ".")
	}
	return z.nameOf(kindNode, node.Node)
}
