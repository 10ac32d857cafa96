package api

import (
	"context"
	"net/http"
)

// QueueSpec describes a queue. A field that is left zero takes its default.
type QueueSpec struct {
	// Name is a path: "eng.batch" is a child of "eng".
	Name string
	// Guarantee is a share of the parent's guarantee, and Max of the parent's max.
	Guarantee Share `json:",omitzero"`
	Max       Share `json:",omitzero"`
	// UserMax is the share of Max that one user may hold, and MasterShare the percentage for masters' own containers.
	UserMax     Share  `json:",omitzero"`
	MasterShare string `json:",omitempty"`
	Priority    int    `json:",omitempty"`
	// Order is "fair" or "fifo".
	Order string `json:",omitempty"`
	// An unfinished application beyond MaxApplications is refused, and one beyond MaxRunning waits.
	MaxApplications int `json:",omitempty"`
	MaxRunning      int `json:",omitempty"`
	// ReclaimAfter, if set, lets preemption take a held container this long after warning it.
	ReclaimAfter Duration `json:",omitempty"`
	// MaxGrace bounds the time that a preempted container has to stop. Zero is 30 seconds.
	MaxGrace Duration `json:",omitempty"`
	// Stopped refuses new applications, here and below, and lets the others finish.
	Stopped bool `json:",omitempty"`
	// Labels are the administrator's notes.
	Labels map[string]string `json:",omitempty"`
}

// Share is a percentage of each resource, such as "12.5%".
type Share struct {
	CPU    string `json:",omitempty"`
	Memory string `json:",omitempty"`
}

// Queue is a queue with a summary of the work in it and below it.
type Queue struct {
	QueueSpec
	// SpecIndex moves only when the queue is applied with a change. See Expect.
	SpecIndex uint64
	// State is "running", "draining" or "stopped".
	State string
	// Bounds is the guarantee and the max as amounts of the cluster as it is now.
	Bounds struct{ Guarantee, Max Resources }
	Used   Resources
	// Applications counts the unfinished ones, and Waiting the containers that they lack.
	Applications, Waiting    int
	CreateIndex, ModifyIndex uint64
}

// Queues lists the queues, each followed by those below it.
func (c *Client) Queues(ctx context.Context, q Query) ([]Queue, uint64, error) {
	return get[[]Queue](ctx, c, "/v1/queues", q.values())
}

// DeleteQueue removes a queue that has neither children nor applications.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.act(ctx, http.MethodDelete, "/v1/queue/"+name, nil)
}
