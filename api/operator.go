package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// RaftServers lists the servers as one of them sees it, so it works without a leader.
func (c *Client) RaftServers(ctx context.Context) ([]RaftServer, error) {
	configuration, err := fetch[struct{ Servers []RaftServer }](ctx, c, "/v1/operator/raft/configuration")
	return configuration.Servers, err
}

// RemoveRaftServer takes a stopped server, given by name, ID or address, out of Raft.
func (c *Client) RemoveRaftServer(ctx context.Context, server string) error {
	return c.act(ctx, http.MethodDelete, "/v1/operator/raft/peer", url.Values{"id": {server}})
}

// TransferLeader hands the leadership to a server given by name, ID or address, or to any for "".
func (c *Client) TransferLeader(ctx context.Context, server string) error {
	return c.act(ctx, http.MethodPost, "/v1/operator/raft/transfer-leader", url.Values{"id": {server}})
}

// ClusterHealth asks the leader. A cluster that is not healthy is no error.
func (c *Client) ClusterHealth(ctx context.Context) (ClusterHealth, error) {
	health, err := fetch[ClusterHealth](ctx, c, "/v1/operator/autopilot/health")
	if refusal, ok := errors.AsType[*Error](err); ok && json.Unmarshal([]byte(refusal.Message), &health) == nil {
		return health, nil // the route gives the report with status 429
	}
	return health, err
}

// SaveSnapshot writes the whole state, secrets included, to w.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer) error {
	resp, err := c.open(ctx, request{method: http.MethodGet, path: "/v1/snapshot"}, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		_, _, err = c.finish(ctx, resp)
	} else {
		_, err = io.Copy(w, resp.Body)
	}
	return err
}

// RestoreSnapshot is Restore with no options, for a caller that need not know what was left out.
func (c *Client) RestoreSnapshot(ctx context.Context, r io.Reader) error {
	_, err := c.Restore(ctx, r, RestoreOptions{})
	return err
}

// RestoreOptions change what a restore brings back.
type RestoreOptions struct {
	// Revive brings back the tokens and sessions that have ended since this cluster took the snapshot.
	Revive bool
}

// Restore replaces the cluster's state with a snapshot, or changes nothing.
func (c *Client) Restore(ctx context.Context, r io.Reader, opts RestoreOptions) (restored Restored, _ error) {
	req := request{method: http.MethodPut, path: "/v1/snapshot"}
	if opts.Revive {
		req.query = url.Values{"revive": {"true"}}
	}
	resp, err := c.open(ctx, req, r)
	if err != nil {
		return restored, err
	}
	defer resp.Body.Close()
	body, _, err := c.finish(ctx, resp)
	switch {
	case err != nil:
	case len(body) > 0:
		err = json.Unmarshal(body, &restored)
	case opts.Revive: // only an earlier build says nothing
		err = errors.New("the snapshot is restored, but that agent is too old to pass on revive; restore it again through one that is upgraded")
	}
	return restored, err
}

// RemoveNode puts a node out of a keyed cluster for good, and gives up on its
// containers. With freeName, a node with another key may then take its name.
func (c *Client) RemoveNode(ctx context.Context, node string, freeName bool) error {
	return c.act(ctx, http.MethodDelete, "/v1/operator/node/"+node, url.Values{"free-name": {strconv.FormatBool(freeName)}})
}

// BarNode keeps all work from a node, even if it joins later or again, so that its machine can be destroyed.
// It fails with Conflict if the node is a server, has a container or data, or takes work and is not being drained.
func (c *Client) BarNode(ctx context.Context, node string) error {
	return c.act(ctx, http.MethodPut, "/v1/worker/"+node+"/bar", nil)
}

// UnbarNode lifts a node's bar and cancels its drain, so that it takes work again.
func (c *Client) UnbarNode(ctx context.Context, node string) error {
	return c.act(ctx, http.MethodDelete, "/v1/worker/"+node+"/bar", nil)
}

// Workers lists the nodes that take work, by name.
func (c *Client) Workers(ctx context.Context, q Query) ([]Worker, uint64, error) {
	return get[[]Worker](ctx, c, "/v1/workers", q.values())
}

// Drain begins to empty a node, or changes the deadline of its drain. That counts from now, and nil is none.
func (c *Client) Drain(ctx context.Context, node string, deadline *time.Duration) error {
	return c.DrainWith(ctx, node, Deadlines{All: deadline})
}

// Deadlines bound a drain. Each counts from now, and nil is none.
type Deadlines struct {
	// All stops whatever is left, held containers too. Jobs stops only those that are neither a fleet's nor held.
	All, Jobs *time.Duration
}

// DrainWith is Drain with both deadlines.
func (c *Client) DrainWith(ctx context.Context, node string, deadlines Deadlines) error {
	query := url.Values{}
	for name, deadline := range map[string]*time.Duration{"deadline": deadlines.All, "job-deadline": deadlines.Jobs} {
		if deadline != nil {
			query.Set(name, deadline.String())
		}
	}
	return c.act(ctx, http.MethodPut, drainPath(node), query)
}

// PlanPool says how many machines a pool lacks, or which it can do without. It changes nothing.
func (c *Client) PlanPool(ctx context.Context, q PoolQuery) (PoolPlan, error) {
	return put[PoolPlan](ctx, c, "/v1/workers/plan", q)
}

// CancelDrain has a node take work again. A held container that it has marked is kept, unless its replacement is ready.
func (c *Client) CancelDrain(ctx context.Context, node string) error {
	return c.act(ctx, http.MethodDelete, drainPath(node), nil)
}

// DrainStatus asks the leader what a node's drain still waits for.
func (c *Client) DrainStatus(ctx context.Context, node string) (DrainStatus, error) {
	status, _, err := get[DrainStatus](ctx, c, drainPath(node), nil)
	return status, err
}

func drainPath(node string) string { return "/v1/worker/" + node + "/drain" }

// Queues lists the queues, each followed by those below it.
func (c *Client) Queues(ctx context.Context, q Query) ([]Queue, uint64, error) {
	return get[[]Queue](ctx, c, "/v1/queues", q.values())
}

// DeleteQueue removes a queue that has neither children nor applications.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.act(ctx, http.MethodDelete, "/v1/queue/"+name, nil)
}
