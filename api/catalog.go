package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Selection narrows a read of the catalog. A route ignores what does not apply to it.
type Selection struct {
	Tags     []string
	NodeMeta map[string]string
	// Filter is an expression over the fields of the route's JSON.
	Filter string
	// Near sorts by distance from a node, or from the agent's for "_agent".
	Near    string
	Passing bool
}

func (s Selection) values(q Query) url.Values {
	values := q.values()
	values["tag"] = s.Tags
	for key, value := range s.NodeMeta {
		values.Add("node-meta", key+":"+value)
	}
	setText(values, "filter", s.Filter)
	setText(values, "near", s.Near)
	setIf(values, "passing", s.Passing)
	return values
}

func list[Out any](ctx context.Context, c *Client, route, name string, s Selection, q Query) (Out, uint64, error) {
	return call[Out](ctx, c, request{method: http.MethodGet, path: route, name: name, query: s.values(q)})
}

// Datacenters lists the cluster's one datacenter.
func (c *Client) Datacenters(ctx context.Context) ([]string, error) {
	names, _, err := get[[]string](ctx, c, "/v1/catalog/datacenters", nil)
	return names, err
}

// Nodes lists the catalog's nodes.
func (c *Client) Nodes(ctx context.Context, s Selection, q Query) ([]Node, uint64, error) {
	return list[[]Node](ctx, c, "/v1/catalog/nodes", "", s, q)
}

// NodesOf lists the node of each instance of a service.
func (c *Client) NodesOf(ctx context.Context, service string, s Selection, q Query) (nodes []Node, _ uint64, _ error) {
	instances, index, err := list[[]struct {
		ID, Node, Address, Datacenter string
		TaggedAddresses, NodeMeta     map[string]string
	}](ctx, c, "/v1/catalog/service/", service, s, q)
	for _, i := range instances {
		nodes = append(nodes, Node{i.ID, i.Node, i.Address, i.Datacenter, i.TaggedAddresses, i.NodeMeta})
	}
	return nodes, index, err
}

// Services returns the tags of each service.
func (c *Client) Services(ctx context.Context, s Selection, q Query) (map[string][]string, uint64, error) {
	return list[map[string][]string](ctx, c, "/v1/catalog/services", "", s, q)
}

// ServicesOn returns a node's instances by ID, or nil if there is no such node.
func (c *Client) ServicesOn(ctx context.Context, node string, s Selection, q Query) (map[string]AgentService, uint64, error) {
	found, index, err := list[struct{ Services map[string]AgentService }](ctx, c, "/v1/catalog/node/", node, s, q)
	return found.Services, index, err
}

// Listing is a route that lists part of the catalog.
type Listing string

// The listings. Those after the first two take a name.
const (
	ListNodes         Listing = "/v1/catalog/nodes"
	ListServices      Listing = "/v1/catalog/services"
	ListInstances     Listing = "/v1/health/service/"
	ListServiceChecks Listing = "/v1/health/checks/"
	ListChecksInState Listing = "/v1/health/state/"
)

// List returns a listing whole, in Consul's JSON.
func (c *Client) List(ctx context.Context, listing Listing, name string, s Selection, q Query) (json.RawMessage, uint64, error) {
	return list[json.RawMessage](ctx, c, string(listing), name, s, q)
}
