package httpapi

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"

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

// queryBody has what Consul's clients send too, so that it can be refused by name.
type queryBody struct {
	structs.PreparedQuery
	Token    string
	Template struct {
		Type, Regexp    string
		RemoveEmptyTags bool
	}
	Service struct {
		structs.QueryService
		Namespace, Partition, SamenessGroup string
		Failover                            struct {
			NearestN    int
			Datacenters []string
			Targets     []struct {
				structs.QueryTarget
				Namespace, Partition string
			}
		}
	}
}

func (c *call) preparedQuery() structs.PreparedQuery {
	body := decode[queryBody](c)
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
	return write(c, rpc.SaveQuery, &wire.QuerySaving{Query: q, Replace: true})
}

func deleteQuery(c *call) error { return write(c, rpc.DeleteQuery, &structs.Named{Name: c.path("id")}) }

func listQueries(c *call) error {
	id, pretty := c.path("id"), c.has("pretty")
	return readAs(c, rpc.PreparedQueries, &structs.Named{Name: id}, func(found []*structs.PreparedQuery) (*reply, error) {
		if id != "" && len(found) == 0 {
			return textReply(http.StatusNotFound, structs.ErrNoSuchQuery.Error()), nil
		}
		return listReply(orEmpty(found), pretty)
	})
}

type queryResultView struct {
	Service    string
	Nodes      []view.CheckServiceNode
	DNS        structs.QueryDNS
	Datacenter string
	PeerName   string `json:",omitempty"`
	Failovers  int
}

func executeQuery(c *call) error {
	limit := c.number("limit")
	return readAfresh(c, rpc.ExecuteQuery, &wire.QueryExecution{Name: c.path("id"), Connect: c.boolean("connect")}, func(r view.QueryResult) (*reply, error) {
		if r.Query == nil {
			return textReply(http.StatusNotFound, structs.ErrNoSuchQuery.Error()), nil
		}
		nodes := each(r.Nodes, viewInstance)
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		if near := cmp.Or(c.near(), c.nodeNamed(r.Query.Service.Near)); near != "" && r.Peer == "" {
			gossip.SortByDistance(c.Pool, near, nodes, func(i view.CheckServiceNode) string { return i.Node.Node })
		}
		if limit > 0 {
			nodes = nodes[:min(uint64(len(nodes)), limit)]
		}
		return jsonReply(queryResultView{r.Query.Service.Service, nodes, r.Query.DNS, cmp.Or(r.Datacenter, c.Agent.Datacenter), r.Peer, r.Failovers}, c.has("pretty"))
	})
}
