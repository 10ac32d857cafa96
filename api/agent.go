package api

import (
	"context"
	"net/http"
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
	return c.act(ctx, http.MethodPut, "/v1/agent/reload", nil)
}
