package httpapi

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"POST /v1/query", byServers, refusingWith500(createQuery)},
	route{"GET /v1/query" + blocking, byServers, listQueries},
	route{"GET /v1/query/{id}" + blocking, byServers, listQueries},
	route{"PUT /v1/query/{id}", byServers, refusingWith500(updateQuery)},
	route{"DELETE /v1/query/{id}", byServers, deleteQuery},
	route{"GET /v1/query/{id}/execute?near&limit&connect&consistent", byServers, executeQuery},
)

// queryView has Consul's other fields too. They are shown empty, and refused by name if they are set.
type queryView struct {
	structs.PreparedQuery
	Token    string
	Template struct {
		Type, Regexp    string
		RemoveEmptyTags bool
	}
	Service struct {
		structs.QueryService
		Namespace, Partition, SamenessGroup string `json:",omitempty"`
		Failover                            struct {
			NearestN    int
			Datacenters []string
			Targets     []targetView
		}
	}
}

type targetView struct {
	structs.QueryTarget
	Namespace, Partition string `json:",omitempty"`
}

func viewQuery(q *structs.PreparedQuery) queryView {
	v := queryView{PreparedQuery: *q}
	v.Service.QueryService, v.Service.Failover.Datacenters = q.Service, q.Service.Failover.Datacenters
	v.Service.Failover.Targets = structs.Each(q.Service.Failover.Targets, func(t structs.QueryTarget) targetView { return targetView{QueryTarget: t} })
	return v
}

func (c *call) preparedQuery() structs.PreparedQuery {
	body := decode[queryView](c)
	q, service := body.PreparedQuery, body.Service
	switch c.err = cmp.Or(c.err, structs.Tenancy{Namespace: service.Namespace, Partition: service.Partition}.Validate()); {
	case body.Template.Type != "" || body.Template.Regexp != "" || body.Template.RemoveEmptyTags:
		c.refuse("Template is not served; make a query for each service")
	case service.Failover.NearestN != 0:
		c.refuse("NearestN is not served; list the peers, in order, in Failover's Targets")
	case service.SamenessGroup != "":
		c.refuse("SamenessGroup is not served; list the peers, in order, in Failover's Targets")
	case body.Token != "":
		c.refuse("Token is not served: a query runs with the rights of its caller; leave it out")
	}
	q.Service = service.QueryService
	q.Service.Failover.Datacenters = service.Failover.Datacenters
	for _, target := range service.Failover.Targets {
		c.err = cmp.Or(c.err, structs.Tenancy{Namespace: target.Namespace, Partition: target.Partition}.Validate())
		q.Service.Failover.Targets = append(q.Service.Failover.Targets, target.QueryTarget)
	}
	return q
}

func createQuery(c *call) error {
	q := c.preparedQuery()
	if q.ID != "" {
		c.refuse("ID must be empty when creating a new prepared query")
	}
	if c.err != nil {
		return c.err
	}
	id, err := rpc.SaveQuery.Call(c.ctx, c.Client, &wire.QuerySaving{Query: q})
	if err != nil {
		return err
	}
	return answer(c, struct{ ID string }{id})
}

func updateQuery(c *call) error {
	q := c.preparedQuery()
	if !strings.EqualFold(cmp.Or(q.ID, c.path("id")), c.path("id")) {
		c.refuse("the body has another ID than the path; leave it out")
	}
	q.ID = c.path("id")
	return writeQuietly(c, rpc.SaveQuery, &wire.QuerySaving{Query: q, Replace: true})
}

// writeQuietly answers with no body, as Consul does here.
func writeQuietly[Q, R any](c *call, method rpc.Write[Q, R], q *Q) error {
	if c.err != nil {
		return c.err
	}
	_, err := method.Call(c.ctx, c.Client, q)
	return err
}

func deleteQuery(c *call) error {
	return writeQuietly(c, rpc.DeleteQuery, &structs.Named{Name: c.path("id")})
}

func listQueries(c *call) error {
	c.showConsistency()
	id, pretty := c.path("id"), c.has("pretty")
	return readAs(c, rpc.PreparedQueries, &structs.Named{Name: id}, func(found []*structs.PreparedQuery) (*reply, error) {
		if id != "" && len(found) == 0 {
			return textReply(http.StatusNotFound, structs.ErrNoSuchQuery.Error()), nil
		}
		return listReply(each(found, viewQuery), pretty)
	})
}

type queryResultView struct {
	Service    string
	Nodes      []view.CheckServiceNode
	DNS        structs.QueryDNS
	Datacenter string
	PeerName   string `json:",omitempty"`
	Failovers  int
	// The rest is as in Consul, whose Index is always 0 here.
	Index            uint64
	KnownLeader      bool
	LastContact      time.Duration
	ConsistencyLevel string
}

func executeQuery(c *call) error {
	c.showConsistency()
	limit := c.number("limit")
	return readAfresh(c, rpc.ExecuteQuery, &wire.QueryExecution{Name: c.path("id"), Connect: c.boolean("connect")}, func(r view.QueryResult, meta rpc.Meta) (*reply, error) {
		if r.Query == nil {
			return textReply(http.StatusNotFound, structs.ErrNoSuchQuery.Error()), nil
		}
		nodes := each(r.Nodes, func(i view.CheckServiceNode) view.CheckServiceNode {
			return view.CheckServiceNode{Node: i.Node, Service: viewService(i.Service), Checks: structs.Each(i.Checks, viewCheck)} // none is null here
		})
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		if near := cmp.Or(c.near(), c.nodeNamed(r.Query.Service.Near)); near != "" && r.Peer == "" {
			gossip.SortByDistance(c.Pool, near, nodes, func(i view.CheckServiceNode) string { return i.Node.Node })
		}
		if limit > 0 {
			nodes = nodes[:min(uint64(len(nodes)), limit)]
		}
		return jsonReply(queryResultView{
			Service: r.Query.Service.Service, Nodes: nodes, DNS: r.Query.DNS, Datacenter: cmp.Or(r.Datacenter, c.Agent.Datacenter), PeerName: r.Peer, Failovers: r.Failovers,
			KnownLeader: meta.KnownLeader, LastContact: meta.LastContact, ConsistencyLevel: cmp.Or(string(c.consistency()), "leader"),
		}, c.has("pretty"))
	})
}
