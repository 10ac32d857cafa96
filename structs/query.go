package structs

import (
	"cmp"
	"slices"
	"strings"
)

// Limits of prepared queries.
const (
	MaxPreparedQueries    = 10_000
	maxPreparedQueryBytes = 16 << 10
)

// PreparedQuery is a stored lookup of a service, which can fail over to peers.
type PreparedQuery struct {
	ID   string `codec:"id"`
	Name string `codec:"name,omitempty"`
	// Session, if set, is one with whose end the query is deleted.
	Session string       `codec:"session,omitempty"`
	Service QueryService `codec:"service"`
	DNS     QueryDNS     `codec:"dns"`
	RaftIndex
}

// QueryService selects a service's instances.
type QueryService struct {
	Service  string        `codec:"service"`
	Failover QueryFailover `codec:"failover"`
	// Peer, if set, is asked in place of this cluster.
	Peer string `codec:"peer,omitempty" json:",omitempty"`
	// OnlyPassing leaves out those with a warning too.
	OnlyPassing    bool     `codec:"only_passing,omitempty"`
	IgnoreCheckIDs []string `codec:"ignore_checks,omitempty"`
	// Near is a node, or "_agent", by whose distance the result is sorted.
	Near string `codec:"near,omitempty"`
	// Tags must all be there, but for those that begin with "!", which must not.
	Tags        []string          `codec:"tags,omitempty"`
	NodeMeta    map[string]string `codec:"node_meta,omitempty"`
	ServiceMeta map[string]string `codec:"service_meta,omitempty"`
	Connect     bool              `codec:"connect,omitempty"`
}

// QueryFailover says where to look, in order, while nothing here is healthy.
type QueryFailover struct {
	Datacenters []string      `codec:"datacenters,omitempty"`
	Targets     []QueryTarget `codec:"targets,omitempty"`
}

// QueryTarget is a peer, by its name here or by its datacenter's.
type QueryTarget struct {
	Peer       string `codec:"peer,omitempty"`
	Datacenter string `codec:"dc,omitempty"`
}

// QueryDNS shapes the answers to NAME.query.consul.
type QueryDNS struct {
	TTL string `codec:"ttl,omitempty"`
}

// InOrder returns all of them as targets.
func (f QueryFailover) InOrder() []QueryTarget {
	return slices.Concat(f.Targets, Each(f.Datacenters, func(name string) QueryTarget { return QueryTarget{Datacenter: name} }))
}

// Normalize checks the query.
func (q *PreparedQuery) Normalize() error {
	s := &q.Service
	ttl, badTTL := ParseDuration(cmp.Or(q.DNS.TTL, "0"))
	switch {
	case s.Service == "":
		return Errorf(Invalid, "Must provide a Service name to query")
	case IsUUID(q.Name):
		return Errorf(Invalid, "name %q would be taken for a query's ID; pick one that is not a UUID", q.Name)
	case badTTL != nil || ttl < 0:
		return Errorf(Invalid, `Bad DNS TTL %.64q; give a duration such as "10s", or none`, q.DNS.TTL)
	case len(s.Failover.Targets) > 0 && len(s.Failover.Datacenters) > 0:
		return Errorf(Invalid, "Failover has both Targets and Datacenters, so their order is not known; keep one")
	case len(s.Failover.InOrder()) > MaxPeerings || Stored.Size(q) > maxPreparedQueryBytes:
		return Errorf(TooLarge, "a query may have %d bytes, and fail over to %d peers", maxPreparedQueryBytes, MaxPeerings)
	case s.Near == "_ip":
		return Errorf(Invalid, `Near "_ip" is not served; give a node's name, or "_agent"`)
	}
	err := cmp.Or(ValidateName("service name", s.Service), validateAddress("query name", q.Name), ValidateMeta("node meta", s.NodeMeta), ValidateMeta("service meta", s.ServiceMeta))
	if s.Peer != "" {
		err = cmp.Or(err, ValidatePeerName(s.Peer))
	}
	for _, target := range s.Failover.InOrder() {
		if (target.Peer == "") == (target.Datacenter == "") {
			return Errorf(Invalid, "each of Failover's Targets needs either a Peer or a Datacenter")
		} else if target.Peer != "" {
			err = cmp.Or(err, ValidatePeerName(target.Peer))
		}
	}
	return err
}

// Selects reports whether an instance has the tags and the metadata.
func (s *QueryService) Selects(service *NodeService) bool {
	for _, tag := range s.Tags {
		if tag, isUnwanted := strings.CutPrefix(tag, "!"); service.HasTags([]string{tag}) == isUnwanted {
			return false
		}
	}
	return HasPairs(service.Meta, s.ServiceMeta)
}

// ErrNoSuchQuery has Consul's words, which its clients look for.
var ErrNoSuchQuery = Errorf(NotFound, "Query not found")
