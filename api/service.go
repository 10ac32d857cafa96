package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// AgentService is a service that was registered with an agent.
type AgentService struct {
	ID      string
	Service string
	Kind    string `json:",omitempty"`
	Tags    []string
	Meta    map[string]string
	Address string
	Port    int
}

// AgentCheck is a check that an agent keeps.
type AgentCheck struct {
	Node    string
	CheckID string
	Name    string
	// ServiceID is empty for a check of the node.
	ServiceID string
	Type      string
	Status    string
	Notes     string
	Output    string
}

// IsMaintenance reports whether the check stands for maintenance. Its Notes are then the reason.
func (c AgentCheck) IsMaintenance() bool { return c.Type == "maintenance" }

// AgentServices returns the agent's own services by ID. Containers are not among them.
func (c *Client) AgentServices(ctx context.Context) (map[string]AgentService, error) {
	services, _, err := get[map[string]AgentService](ctx, c, "/v1/agent/services", nil)
	return services, err
}

// AgentChecks returns the agent's own checks by ID.
func (c *Client) AgentChecks(ctx context.Context) (map[string]AgentCheck, error) {
	checks, _, err := get[map[string]AgentCheck](ctx, c, "/v1/agent/checks", nil)
	return checks, err
}

// RegisterService adds or replaces one of the agent's services. The definition is in Consul's JSON.
func (c *Client) RegisterService(ctx context.Context, definition json.RawMessage) error {
	_, _, err := c.do(ctx, request{method: http.MethodPut, path: "/v1/agent/service/register", body: definition})
	return err
}

// DeregisterService removes one of the agent's services, with its checks.
func (c *Client) DeregisterService(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodPut, "/v1/agent/service/deregister/"+id, nil)
}

// SetMaintenance takes one of the agent's services, or for "" its node, out of discovery or puts it back.
func (c *Client) SetMaintenance(ctx context.Context, serviceID string, on bool, reason string) error {
	path := "/v1/agent/maintenance"
	if serviceID != "" {
		path = "/v1/agent/service/maintenance/" + serviceID
	}
	return c.act(ctx, http.MethodPut, path, url.Values{"enable": {strconv.FormatBool(on)}, "reason": {reason}})
}
