package api

import (
	"context"
	"net/url"
	"strconv"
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
	Revision, Attempt, Index int
	Node, Address            string
	Ports                    map[string]int
	Resources                Resources
	Phase                    Phase
	// Held means that nothing but a person's force removes it.
	Ready, Claimed, Draining, Held bool
	Drain                          *Drain `json:",omitempty"`
	Process                        Process
	Conditions                     []Condition
	CreatedAt                      time.Time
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

// Process is what a node has reported of a container's process.
type Process struct {
	PID       int
	StartedAt time.Time `json:",omitzero"`
	Exit      *Exit     `json:",omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and 126 or 127 if the program
	// could not be started. It is negative if nobody saw the end.
	Code    int
	Message string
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

// LogPosition is a place in a container's output. The zero value is the start.
type LogPosition struct{ Stdout, Stderr int64 }

// LogChunk is a piece of a container's output.
type LogChunk struct {
	Stdout, Stderr []byte
	// More is set if output beyond this chunk has been written already.
	More bool
	// Done is set if the container has ended and this chunk is the last.
	Done bool
	// Next is where the following chunk starts.
	Next LogPosition `json:"-"`
}

// Logs reads a container's output from a position. If there is none yet it waits
// for some, up to wait or a few seconds, whichever is less.
func (c *Client) Logs(ctx context.Context, container string, from LogPosition, wait time.Duration) (LogChunk, error) {
	chunk, _, err := get[LogChunk](ctx, c, "/v1/container/"+container+"/logs", url.Values{
		"stdout": {strconv.FormatInt(from.Stdout, 10)}, "stderr": {strconv.FormatInt(from.Stderr, 10)}, "wait": {wait.String()},
	})
	chunk.Next = LogPosition{Stdout: from.Stdout + int64(len(chunk.Stdout)), Stderr: from.Stderr + int64(len(chunk.Stderr))}
	return chunk, err
}
