package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// PeeringRequest names the other cluster, for this one.
type PeeringRequest struct {
	PeerName string
	// Meta, if nil, stays as it is.
	Meta map[string]string `json:",omitzero"`
	// ServerExternalAddresses is for GeneratePeeringToken: where the other cluster reaches the servers' port, if not at their own addresses.
	ServerExternalAddresses []string `json:",omitempty"`
	// PeeringToken is for EstablishPeering.
	PeeringToken string `json:",omitempty"`
}

func post[T any](ctx context.Context, c *Client, path string, r PeeringRequest) (reply T, _ error) {
	body, err := json.Marshal(r)
	if err == nil {
		reply, _, err = call[T](ctx, c, request{method: http.MethodPost, path: path, body: body})
	}
	return reply, err
}

// GeneratePeeringToken returns a token that another cluster can use once. Any earlier one of that name ends.
func (c *Client) GeneratePeeringToken(ctx context.Context, r PeeringRequest) (string, error) {
	reply, err := post[struct{ PeeringToken string }](ctx, c, "/v1/peering/token", r)
	return reply.PeeringToken, err
}

// EstablishPeering succeeds once the cluster that made the token has accepted it.
func (c *Client) EstablishPeering(ctx context.Context, r PeeringRequest) error {
	_, err := post[struct{}](ctx, c, "/v1/peering/establish", r)
	return err
}

// Peerings lists them by name.
func (c *Client) Peerings(ctx context.Context, q Query) ([]Peering, uint64, error) {
	return get[[]Peering](ctx, c, "/v1/peerings", q.values())
}

// Peering returns the named one.
func (c *Client) Peering(ctx context.Context, name string) (Peering, error) {
	found, _, err := call[Peering](ctx, c, request{method: http.MethodGet, path: "/v1/peering/", name: name})
	return found, err
}

// DeletePeering ends it for both clusters.
func (c *Client) DeletePeering(ctx context.Context, name string) error {
	_, _, err := call[bool](ctx, c, request{method: http.MethodDelete, path: "/v1/peering/", name: name})
	return err
}

// ExportedServices is the list of what peers may see, beside the fleets that export themselves.
type ExportedServices struct {
	Services    []ExportedService
	Meta        map[string]string `json:",omitempty"`
	ModifyIndex uint64
}

// ExportedService is a service, or "*" for all, with the peers that get it.
type ExportedService struct {
	Name      string
	Consumers []Consumer
}

// Consumer is a peer, or "*" for all.
type Consumer struct{ Peer string }

// ExportedServices returns an empty list if there is none.
func (c *Client) ExportedServices(ctx context.Context) (ExportedServices, error) {
	entries, _, err := get[[]ExportedServices](ctx, c, "/v1/config/exported-services", nil)
	return append(entries, ExportedServices{})[0], err
}

// SetExportedServices reports false if the list has changed since its ModifyIndex.
func (c *Client) SetExportedServices(ctx context.Context, e ExportedServices) (saved bool, _ error) {
	body, err := json.Marshal(struct {
		Kind, Name string
		ExportedServices
	}{"exported-services", "default", e})
	if err == nil {
		saved, _, err = call[bool](ctx, c, request{method: http.MethodPut, path: "/v1/config", query: url.Values{"cas": {strconv.FormatUint(e.ModifyIndex, 10)}}, body: body})
	}
	return saved, err
}
