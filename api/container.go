package api

import (
	"context"

	"github.com/muster-cluster/muster/structs"
)

// Ended reports whether the container has its final phase.
func (c *Container) Ended() bool { return !c.EndedAt.IsZero() }

// Containers lists an application's containers, or all if it is "", oldest first.
func (c *Client) Containers(ctx context.Context, application string, q Query) ([]Container, uint64, error) {
	values := q.values()
	if application != "" {
		values.Set("application", application)
	}
	return get[[]Container](ctx, c, "/v1/containers", values)
}

// Usage has the nodes measure an application's running containers.
func (c *Client) Usage(ctx context.Context, application string) ([]Usage, error) {
	usages, _, err := get[[]Usage](ctx, c, "/v1/application/"+application+"/usage", nil)
	return usages, err
}

// The exit statuses of a master's containers that no process gives.
const (
	// ExitAborted is for a container that was released, never started, or lost with its node.
	ExitAborted         = structs.ExitAborted
	ExitPreempted       = structs.ExitPreempted
	ExitOverMemory      = structs.ExitOverMemory
	ExitStoppedByMaster = structs.ExitStoppedByMaster
	ExitStoppedByLeader = structs.ExitStoppedByLeader
)
