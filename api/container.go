package api

import (
	"context"
	"time"
)

// Phase is where a container is in its life.
type Phase string

// The phases. A container ends in one of the last five.
const (
	PhasePending   Phase = "pending"
	PhaseStarting  Phase = "starting"
	PhaseRunning   Phase = "running"
	PhaseStopping  Phase = "stopping"
	PhaseUnknown   Phase = "unknown"
	PhaseSucceeded Phase = "succeeded"
	PhaseFailed    Phase = "failed"
	PhaseStopped   Phase = "stopped"
	PhasePreempted Phase = "preempted"
	PhaseLost      Phase = "lost"
)

// Container is one process of an application.
type Container struct {
	ID                       string
	Application              string
	Queue, User              string
	Revision, Attempt, Index int
	Node, Address            string
	Ports                    map[string]int
	Resources                Resources
	Counted                  map[string]int `json:",omitempty"`
	Phase                    Phase
	// Held means that nothing but a person's force removes it.
	Ready, Claimed, Draining, Held bool
	Drain                          *Drain  `json:",omitempty"`
	Notice                         *Notice `json:",omitempty"`
	Process                        Process
	Conditions                     []Condition
	CreatedAt                      time.Time
	HeldSince                      time.Time `json:",omitzero"`
	EndedAt                        time.Time `json:",omitzero"`
	CreateIndex, ModifyIndex       uint64
}

// Ended reports whether the container has its final phase.
func (c *Container) Ended() bool { return !c.EndedAt.IsZero() }

// Drain says why a container is or was being removed.
type Drain struct {
	Reason string
	Force  bool
}

// Notice warns a container that queue For wants its room. It is lifted if that passes.
type Notice struct {
	For string
	At  time.Time
}

// Condition is a named fact about a container, such as a check's result.
type Condition struct {
	Name    string
	True    bool
	Message string
}

// Containers lists an application's containers, or all if it is "", oldest first.
func (c *Client) Containers(ctx context.Context, application string, q Query) ([]Container, uint64, error) {
	values := q.values()
	if application != "" {
		values.Set("application", application)
	}
	return get[[]Container](ctx, c, "/v1/containers", values)
}
