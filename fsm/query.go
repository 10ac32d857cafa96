package fsm

import (
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllQueries is the topic of every prepared query.
var AllQueries = Topic{kindList, "prepared queries"}

var (
	queries = newTable("prepared queries", func(q *structs.PreparedQuery) string { return q.ID },
		func(tx *tx, _ *structs.PreparedQuery) { tx.touch(AllQueries) }).from(structs.Format2)
	queriesByName    = queries.by(func(q *structs.PreparedQuery) string { return structs.Fold(q.Name) })
	queriesBySession = queries.by(func(q *structs.PreparedQuery) string {
		if q.Session == "" {
			return ""
		}
		return join(q.Session, q.ID)
	})
)

// PreparedQuery returns the one with that ID, or nil.
func (s *State) PreparedQuery(id string) *structs.PreparedQuery {
	return queries.get(s, structs.Fold(id))
}

// PreparedQueries returns all.
func (s *State) PreparedQueries() []*structs.PreparedQuery { return queries.list(s, "") }

// SaveQuery returns its ID.
var SaveQuery = newCommand(168, "save a prepared query", structs.Format2, func(tx *tx, in *wire.QuerySaving) (string, error) {
	q := &in.Query
	q.ID = structs.Fold(q.ID)
	switch namesake := queriesByName.get(tx.State, structs.Fold(q.Name)); {
	case in.Replace && tx.PreparedQuery(q.ID) == nil:
		return "", structs.ErrNoSuchQuery
	case namesake != nil && namesake.ID != q.ID:
		return "", structs.Errorf(structs.Conflict, "name %q aliases an existing query name; replace query %s, or pick another", q.Name, namesake.ID)
	case q.Session != "" && tx.Session(q.Session) == nil:
		return "", structs.Errorf(structs.Invalid, "invalid session %.64q: it has ended, or never was", q.Session)
	case !in.Replace && queries.size(tx.State) >= structs.MaxPreparedQueries:
		return "", structs.Errorf(structs.Conflict, "the cluster has %d prepared queries, which is the limit; delete some", structs.MaxPreparedQueries)
	}
	queries.put(tx, q)
	return q.ID, nil
})

// DeleteQuery takes an ID.
var DeleteQuery = newCommand(169, "delete a prepared query", structs.Format2, func(tx *tx, in *structs.Named) (structs.None, error) {
	q := tx.PreparedQuery(in.Name)
	if q == nil {
		return structs.None{}, structs.ErrNoSuchQuery
	}
	queries.remove(tx, q)
	return structs.None{}, nil
})

// ExecuteQuery returns the healthy instances of the first place that has any. A peer that is not known is passed over.
func (s *State) ExecuteQuery(e *wire.QueryExecution) (result view.QueryResult) {
	if result.Query = cmp.Or(s.PreparedQuery(e.Name), queriesByName.get(s, structs.Fold(e.Name))); result.Query == nil {
		return result
	}
	q, peers := &result.Query.Service, s.PeerDatacenters()
	lookIn := func(peer string) {
		found := s.Instances(&wire.ServiceQuery{Service: q.Service, NodeMeta: q.NodeMeta, Connect: q.Connect || e.Connect, Peer: peer})
		result.Peer, result.Datacenter, result.Nodes = peer, peers[peer], slices.DeleteFunc(found, func(i view.CheckServiceNode) bool {
			return !q.Selects(i.Service) || slices.ContainsFunc(i.Checks, func(c *structs.HealthCheck) bool {
				return (c.Status == structs.Critical || q.OnlyPassing && c.Status != structs.Passing) && !slices.Contains(q.IgnoreCheckIDs, c.CheckID)
			})
		})
	}
	lookIn(q.Peer)
	for _, target := range q.Failover.InOrder() {
		if target.Peer == "" {
			target.Peer, _ = peers.Find(target.Datacenter)
		}
		if len(result.Nodes) == 0 && peers[target.Peer] != "" {
			result.Failovers++
			lookIn(target.Peer)
		}
	}
	return result
}
