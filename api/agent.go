package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// Member is an agent in the gossip pool.
type Member struct {
	Name   string
	Addr   string
	Port   int
	Tags   map[string]string
	Status MemberStatus
}

// IsServer reports whether the member takes part in Raft.
func (m Member) IsServer() bool { return m.Tags["role"] == "consul" }

// MemberStatus is gossip's view of a member.
type MemberStatus int

// The statuses of a member.
const (
	MemberAlive MemberStatus = iota + 1
	MemberLeaving
	MemberLeft
	MemberFailed
)

var memberStatuses = map[MemberStatus]string{MemberAlive: "alive", MemberLeaving: "leaving", MemberLeft: "left", MemberFailed: "failed"}

func (s MemberStatus) String() string { return memberStatuses[s] }

// Members lists the agents that this one knows, by name.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	members, _, err := get[[]Member](ctx, c, "/v1/agent/members", nil)
	return members, err
}

// Join has the agent meet the one at a gossip address.
func (c *Client) Join(ctx context.Context, address string) error {
	return c.act(ctx, http.MethodPut, "/v1/agent/join/"+address, nil)
}

// Leave has the agent end its containers, leave the cluster and stop. It returns once it has left.
func (c *Client) Leave(ctx context.Context) error {
	return c.act(ctx, http.MethodPut, "/v1/agent/leave", nil)
}

// ForceLeave removes a failed member, and gives up on its containers.
func (c *Client) ForceLeave(ctx context.Context, node string) error {
	return c.act(ctx, http.MethodPut, "/v1/agent/force-leave/"+node, nil)
}

// Leader returns the leader's address, or "" if there is none.
func (c *Client) Leader(ctx context.Context) (string, error) {
	leader, _, err := get[string](ctx, c, "/v1/status/leader", nil)
	return leader, err
}

// Peers returns the addresses of the servers in Raft.
func (c *Client) Peers(ctx context.Context) ([]string, error) {
	peers, _, err := get[[]string](ctx, c, "/v1/status/peers", nil)
	return peers, err
}

// Reload has the agent read its files again. If that fails, the agent goes on as it was.
func (c *Client) Reload(ctx context.Context) error {
	_, err := c.ReloadSettings(ctx)
	return err
}

// ReloadSettings is Reload, and names the settings that have changed but take effect only when the agent restarts.
func (c *Client) ReloadSettings(ctx context.Context) (needRestart []string, _ error) {
	var reply struct{ NeedRestart []string }
	body, _, err := c.do(ctx, request{method: http.MethodPut, path: "/v1/agent/reload"})
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, &reply)
	}
	return reply.NeedRestart, err
}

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
