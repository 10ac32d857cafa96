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

// NodeEntry is a node's record in the catalog.
type NodeEntry struct {
	Node
	Locality    json.RawMessage `json:",omitempty"`
	ModifyIndex uint64
}

// ServiceEntry is an instance's record in the catalog.
type ServiceEntry struct {
	AgentService
	// These are in Consul's JSON, so that an entry that is read and written back loses nothing.
	TaggedAddresses, Ports, SocketPath, Weights, EnableTagOverride, Proxy, Connect, Locality json.RawMessage `json:",omitempty"`

	ModifyIndex uint64
}

// Instance is an instance of a service, with its node.
type Instance struct {
	Node    Node
	Service AgentService
}

// Instances lists the instances of a service.
func (c *Client) Instances(ctx context.Context, service string, s Selection, q Query) ([]Instance, uint64, error) {
	return list[[]Instance](ctx, c, string(ListInstances), service, s, q)
}

// NodeEntry returns a node. It fails with NotFound if there is none, and with Denied if the token may not see it.
func (c *Client) NodeEntry(ctx context.Context, name string) (*NodeEntry, error) {
	result, err := c.operate(ctx, catalogOp{Node: &nodeOp{"get", NodeEntry{Node: Node{Node: name}}}}, NotFound)
	return visible(result.Node, "node "+name, err)
}

// PutNodeEntry writes a node if it has entry's ModifyIndex, which is 0 for none, and else fails with Conflict.
func (c *Client) PutNodeEntry(ctx context.Context, entry NodeEntry) (*NodeEntry, error) {
	result, err := c.operate(ctx, catalogOp{Node: &nodeOp{"cas", entry}}, Conflict)
	return visible(result.Node, "node "+entry.Node.Node, err)
}

// DeleteNodeEntry removes a node from the catalog, with all that is registered on it.
func (c *Client) DeleteNodeEntry(ctx context.Context, name string) error {
	_, err := c.operate(ctx, catalogOp{Node: &nodeOp{"delete", NodeEntry{Node: Node{Node: name}}}}, Conflict)
	return err
}

// ServiceEntry is NodeEntry for an instance on a node.
func (c *Client) ServiceEntry(ctx context.Context, node, id string) (*ServiceEntry, error) {
	result, err := c.operate(ctx, catalogOp{Service: &serviceOp{"get", node, ServiceEntry{AgentService: AgentService{ID: id}}}}, NotFound)
	return visible(result.Service, "service "+id, err)
}

// PutServiceEntry is PutNodeEntry for an instance on a node, which must be in the catalog.
func (c *Client) PutServiceEntry(ctx context.Context, node string, entry ServiceEntry) (*ServiceEntry, error) {
	result, err := c.operate(ctx, catalogOp{Service: &serviceOp{"cas", node, entry}}, Conflict)
	return visible(result.Service, "service "+entry.ID, err)
}

// DeleteServiceEntry removes an instance from the catalog, with its checks.
func (c *Client) DeleteServiceEntry(ctx context.Context, node, id string) error {
	_, err := c.operate(ctx, catalogOp{Service: &serviceOp{"delete", node, ServiceEntry{AgentService: AgentService{ID: id}}}}, Conflict)
	return err
}

func visible[T any](entry *T, what string, err error) (*T, error) {
	if entry == nil && err == nil {
		err = &Error{Code: Denied, Message: "Permission denied: " + what + " exists, but the token may not read it"}
	}
	return entry, err
}

type (
	catalogOp struct {
		Node    *nodeOp    `json:",omitempty"`
		Service *serviceOp `json:",omitempty"`
	}
	nodeOp struct {
		Verb string
		Node NodeEntry
	}
	serviceOp struct {
		Verb, Node string
		Service    ServiceEntry
	}
)

// operate makes a transaction of one operation. If that is rolled back, the error has the code failed.
func (c *Client) operate(ctx context.Context, op catalogOp, failed Code) (txnResult, error) {
	results, err := transact(ctx, c, []catalogOp{op}, failed)
	if len(results) == 0 {
		return txnResult{}, err
	}
	return results[0], err
}
